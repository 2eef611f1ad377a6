"""From the splits that a dataset declares to a train, val and test of which train shares no image with the others."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msyolo.formats.contents import Content
from msyolo.formats.layout import TILE_NAME, Entry, Layout
from msyolo.formats.problems import Problems
from msyolo.formats.split_names import UNSPLIT

Splits = dict[str, list[Entry]]


def standard_splits(layout: Layout, notes: list[str]) -> Splits:
    found = layout.splits
    if UNSPLIT in found:
        return _hold_out(found[UNSPLIT], layout.negatives, notes)
    splits = {split: list(dict.fromkeys(found.get(split, []))) for split in ("train", "val", "test")}
    if not splits["train"] and found.get("trainval"):
        val = {entry.name for entry in splits["val"]}
        splits["train"] = [entry for entry in dict.fromkeys(found["trainval"]) if entry.name not in val]
        notes.append(f"The train split is trainval{', less the images named in val' if val else ''}.")
    return splits


def take_unlabelled(splits: Splits, contents: dict[Entry, Content], notes: list[str]) -> Splits:
    """The objects decide, not the files: tiling tools write empty label files for an unlabelled test set."""
    taken = {}
    for split, found in splits.items():
        if found and not any(contents[entry].kinds for entry in found):
            notes.append(f"The {split} split has no labels, so its images ({len(found)}) are not trained on or scored.")
            taken[split], splits[split] = found, []
    return taken


def keep_apart(splits: Splits, notes: list[str], problems: Problems) -> Splits:
    """An image that train shares with val or test leaves train, unless no image would be left to train on."""

    @cache
    def real(folder: str) -> str:
        return os.path.realpath(folder)  # `val` may be a link to `train`

    def place(image: Path) -> tuple[str, str]:
        folder, name = os.path.split(image)
        return real(folder), name

    apart = dict(splits)
    train = {place(entry.image): entry for entry in splits["train"]}
    for split in ("test", "val"):
        held = {place(entry.image) for entry in splits[split]}
        if train and train.keys() <= held:
            apart[split] = [entry for entry in splits[split] if place(entry.image) not in train]
            notes.append(f"The {split} split names every training image, so those are left out of it ({len(train)}).")
        else:
            for image in sorted(train.pop(shared).image for shared in train.keys() & held):
                message = f"this image is in both train and {split}, so it is not trained on."
                problems.warn("Images that val or test names too are not trained on", image, None, message)
    apart["train"] = list(train.values())
    if (splits["val"] or splits["test"]) and not (apart["val"] or apart["test"]):
        return _hold_out(sorted(apart["train"], key=lambda entry: entry.image), (), notes)
    return apart


def _hold_out(images: Sequence[Entry], negatives: Sequence[Entry], notes: list[str]) -> Splits:
    entries = [*images, *negatives]
    unit = "tiled scene" if any(TILE_NAME.fullmatch(entry.name) for entry in entries) else "image"
    notes.append(f"The dataset has no split of its own, so every fifth {unit} in sorted order is held out as test.")
    test = _every_fifth(images) + _every_fifth(negatives)
    held = set(test)
    return {"train": [entry for entry in entries if entry not in held], "val": [], "test": test}


def _every_fifth(entries: Sequence[Entry]) -> list[Entry]:
    """Tiles of one scene overlap, so they stay together."""
    units = [tile["scene"] if (tile := TILE_NAME.fullmatch(entry.name)) else entry for entry in entries]
    held = set(list(dict.fromkeys(units))[4::5])
    return [entry for entry, unit in zip(entries, units, strict=True) if unit in held]
