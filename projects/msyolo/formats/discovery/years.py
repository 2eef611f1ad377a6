"""Splits that are named with a year, as in `images/train2017` or `val_2012.txt`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msyolo.formats.discovery.layout import SPLIT_NAMES, SPLIT_WORD, UNSPLIT, ImageFiles, Splits, split_of
from msyolo.formats.discovery.listing import files_in
from msyolo.formats.discovery.lists import listed_splits
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, some

_WITH_YEAR = re.compile(rf"{SPLIT_WORD.pattern}[-_]?(19|20)\d\d", re.IGNORECASE)


def splits_by_year(
    root: Path, list_folders: Iterable[Path | None], items: list[ImageFiles], problems: Problems
) -> Splits:
    """The splits that lists or else the images' folders give. Without both sides of a split, all are `UNSPLIT`."""
    named = defaultdict(list)
    for item in items:
        named[next(filter(_WITH_YEAR.fullmatch, item.image.parts[len(root.parts) : -1]), "")].append(item)
    labels = {item.label_file for item in items}
    for folder in list_folders:
        lists = {path.stem: path for path in files_in(folder, ".txt") if path not in labels}
        if _divide(lists := {name: path for name, path in lists.items() if _WITH_YEAR.fullmatch(name)}):
            return _joined(root, listed_splits(lists, items, problems), items)
    return _joined(root, named, items) if _divide(named) else {UNSPLIT: items}


def _divide(names: Iterable[str]) -> bool:
    splits = set(map(split_of, names))
    return bool(splits & {"train", "trainval"} and splits & {"val", "test"})


def _joined(root: Path, named: Splits, items: list[ImageFiles]) -> Splits:
    train, val, test, trainval = (
        [item for name, found in named.items() if split_of(name) == split for item in found] for split in SPLIT_NAMES
    )
    if unplaced := set(items).difference(train, val, test, trainval):
        problem = f"{min(item.image for item in unplaced)} is in none of them"
    elif twice := {item.name for item in set(trainval) - set(val)} & {item.name for item in val}:
        problem = f"trainval and val each have a file named {min(twice)}, which may be a copy"
    elif not (_has_labels(train + trainval) and _has_labels(val + test)):
        problem = "they leave no labels to train on, or none to score"
    else:
        return {"train": train + trainval, "val": val, "test": test}
    remedy = "Rename them train, val and test, or name them in a YOLO data.yaml."
    raise LineError(root, None, f"{some(sorted(filter(None, named)))} look like splits, but {problem}. {remedy}")


def _has_labels(items: list[ImageFiles]) -> bool:
    return any(path and path.stat().st_size for _, _, path in items)
