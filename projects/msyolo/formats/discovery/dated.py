"""Splits that are named with a year, as in `images/train2017` or `val_2012.txt`.

Such names are only a hint. They divide a dataset that has no other split, and only where nothing is lost by it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msyolo.formats.discovery.layout import Entry
from msyolo.formats.discovery.listing import names
from msyolo.formats.discovery.lists import listed_splits
from msyolo.formats.discovery.split_names import SPLIT_WORDS, UNSPLIT
from msyolo.formats.problems import Problems

_DATED = re.compile(r"([a-z]+)[-_]?(?:19|20)\d\d")


def dated_splits(root: Path, list_folders: Iterable[Path | None], entries: list[Entry]) -> dict[str, list[Entry]]:
    """The splits that lists or the images' folders give, or else all the entries under `UNSPLIT`."""
    for folder in list_folders:
        if lists := {path.stem: path for path in (folder / n for n in names(folder, ".txt")) if _split(path.stem)}:
            listed = listed_splits(lists, entries, misfits := Problems())
            if not misfits and (splits := _joined(listed)):
                return splits
    by_folder = defaultdict(list)
    for entry in entries:
        by_folder[next(filter(_split, entry.image.parts[len(root.parts) : -1]), "")].append(entry)
    return _joined(by_folder) or {UNSPLIT: entries}


def _split(name: str) -> str:
    match = _DATED.fullmatch(name.casefold())
    return SPLIT_WORDS.get(match[1], UNSPLIT) if match else UNSPLIT


def _joined(named: Mapping[str, Sequence[Entry]]) -> dict[str, list[Entry]] | None:
    """All the years of each split, if that places every image and gives labels both to train on and to score."""
    train, trainval, val, test, rest = (
        [entry for name, found in named.items() if _split(name) == split for entry in found]
        for split in ("train", "trainval", "val", "test", UNSPLIT)
    )
    # `trainval2007/a.jpg` may be a copy of `val2007/a.jpg`, or another image.
    doubtful = {entry.name for entry in set(trainval) - set(val)} & {entry.name for entry in val}
    if rest or doubtful or not (_has_labels(train + trainval) and _has_labels(val + test)):
        return None
    return {"train": train + trainval, "val": val, "test": test}


def _has_labels(entries: Sequence[Entry]) -> bool:
    return any(path and os.path.isfile(path) and os.path.getsize(path) for _, _, path in entries)
