"""From the splits that a dataset declares to a train, val and test of which train shares no image with the others."""

import os
from collections.abc import Sequence
from functools import cache

from msyolo.formats.contents import Content
from msyolo.formats.discovery.layout import TILE_NAME, Entry, Layout
from msyolo.formats.discovery.split_names import UNSPLIT
from msyolo.formats.problems import Problems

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
    named = {entry.name for entries in splits.values() for entry in entries}
    if left := {entry.name for entry in found.get("trainval", ())} - named:
        notes.append(f"Images that are in trainval, but in neither train nor val, are left out ({len(left)}).")
    return splits


def keep_apart(splits: Splits, contents: dict[Entry, Content], notes: list[str], problems: Problems) -> Splits:
    """Make the splits fit to train and score on, in place, and return those that are taken out for having no object.

    An image that train shares with val or test leaves train, unless no object would be left to train on.
    """

    @cache
    def real(folder: str) -> str:
        return os.path.realpath(folder)  # `val` may be a link to `train`

    def place(entry: Entry) -> tuple[str, str]:
        folder, name = os.path.split(entry.image)
        return real(folder), name

    unlabelled = _take_unlabelled(splits, contents, notes)
    scored = bool(splits["val"] or splits["test"])
    for split in ("test", "val"):
        shared = set(map(place, splits[split])).intersection(map(place, splits["train"]))
        rest = [entry for entry in splits["train"] if place(entry) not in shared]
        if _has_objects(rest, contents):
            for entry in splits["train"]:
                if place(entry) in shared:
                    message = f"this image is in both train and {split}, so it is not trained on."
                    problems.warn("Images that val or test names too are not trained on", entry.image, None, message)
            splits["train"] = rest
        elif shared:
            splits[split] = [entry for entry in splits[split] if place(entry) not in shared]
            notes.append(
                f"The {split} split names every training image that has an object, "
                f"so the training images are left out of it ({len(shared)})."
            )
    if scored and not _has_objects(splits["val"] + splits["test"], contents):
        pool = {place(entry): entry for split in ("test", "val", "train") for entry in splits[split]}.values()
        into = "val" if "test" in unlabelled else "test"
        splits |= _hold_out(sorted(pool, key=lambda entry: entry.image), (), notes, into)
    return unlabelled | _take_unlabelled(splits, contents, notes)


def _has_objects(entries: Sequence[Entry], contents: dict[Entry, Content]) -> bool:
    """The objects decide, not the files: tiling tools write empty label files for an unlabelled test set."""
    return any(contents[entry].kinds for entry in entries)


def _take_unlabelled(splits: Splits, contents: dict[Entry, Content], notes: list[str]) -> Splits:
    taken = {split: found for split, found in splits.items() if found and not _has_objects(found, contents)}
    for split, found in taken.items():
        notes.append(f"The {split} split has no labels, so its images ({len(found)}) are not trained on or scored.")
        splits[split] = []
    return taken


def _hold_out(images: Sequence[Entry], negatives: Sequence[Entry], notes: list[str], into: str = "test") -> Splits:
    entries = [*images, *negatives]
    unit = "tiled scene" if any(TILE_NAME.fullmatch(entry.name) for entry in entries) else "image"
    notes.append(f"The dataset has no split of its own, so every fifth {unit} in sorted order is held out as {into}.")
    fifths = _every_fifth(images) + _every_fifth(negatives)
    held = set(fifths)
    return {"train": [entry for entry in entries if entry not in held], "val": [], "test": []} | {into: fifths}


def _every_fifth(entries: Sequence[Entry]) -> list[Entry]:
    """Tiles of one scene overlap, so they stay together."""
    units = [tile["scene"] if (tile := TILE_NAME.fullmatch(entry.name)) else entry for entry in entries]
    held = set(list(dict.fromkeys(units))[4::5])
    return [entry for entry, unit in zip(entries, units, strict=True) if unit in held]
