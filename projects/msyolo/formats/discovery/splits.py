"""From the splits that a dataset declares to a train, val and test of which train shares no image with the others."""

import os
from collections.abc import Sequence
from functools import cache

from msyolo.formats.areas import divide
from msyolo.formats.discovery.layout import TILE_NAME, UNSPLIT, ImageFiles, Splits
from msyolo.formats.problems import Problems
from msyolo.formats.records import Sample, median_side

_EVERY_FIFTH = "The dataset has no split of its own, so every fifth"
_LARGE = 1024  # pixels from which an image counts as a scene


def standard_splits(found: Splits, notes: list[str]) -> Splits:
    if UNSPLIT in found:
        return _hold_out([item for items in found.values() for item in items], "test", notes)
    splits = {split: list(dict.fromkeys(found.get(split, []))) for split in ("train", "val", "test")}
    if not splits["train"] and found.get("trainval"):
        val = {item.name for item in splits["val"]}
        splits["train"] = [item for item in dict.fromkeys(found["trainval"]) if item.name not in val]
        notes.append(f"The train split is trainval{', less the images named in val' if val else ''}.")
    named = {item.name for items in splits.values() for item in items}
    if left := {item.name for item in found.get("trainval", ())} - named:
        notes.append(f"Images that are in trainval, but in neither train nor val, are left out ({len(left)}).")
    return splits


def keep_apart(
    splits: Splits, labelled: set[ImageFiles], notes: list[str], problems: Problems
) -> tuple[Splits, str | None]:
    """Make the splits fit to train and score on, in place. Returns those with no object, and the one held out, if any.

    An image that train shares with val or test leaves train. A val or test that is train itself counts as absent.
    `labelled` are the images with an object: tiling tools write empty label files for an unlabelled test set.
    """
    unlabelled = {split: found for split, found in splits.items() if found and labelled.isdisjoint(found)}
    for split, found in unlabelled.items():
        notes.append(f"The {split} split has no labels, so its images ({len(found)}) are not trained on or scored.")
        splits[split] = []
    real = cache(os.path.realpath)  # `val` may be a link to `train`
    place = {item: (real(item.image.parent), item.image.name) for found in splits.values() for item in found}
    scored = [split for split in ("test", "val") if splits[split]]
    for split in scored if splits["train"] else ():
        named = {place[item] for item in splits[split]}
        if named == {place[item] for item in splits["train"]}:
            notes.append(f"The {split} split is the train split again, so it is ignored.")
            splits[split] = []
            continue
        shared = [item for item in splits["train"] if place[item] in named]
        splits["train"] = [item for item in splits["train"] if place[item] not in named]
        for item in shared:
            message = f"this image is in both train and {split}, so it is not trained on."
            problems.warn("Images that val or test names too are not trained on", item.image, None, message)
        if shared and labelled.isdisjoint(splits["train"]):
            message = f"{split} names this and every other training image that has an object. Take them out of {split}."
            problems.error(shared[0].image, None, message)
    if not scored or splits["val"] or splits["test"]:
        return unlabelled, None
    held_out = "val" if "test" in unlabelled else "test"
    splits |= _hold_out(sorted(splits["train"], key=lambda item: item.image), held_out, notes)
    return unlabelled, held_out


def hold_out_by_area(splits: dict[str, list[Sample]], into: str, from_gis: bool, notes: list[str]) -> None:
    """In place of every fifth image, hold out a strip of each, where the images are a few scenes.

    Large scenes from a GIS are held out so however many they are, so that adding one moves no other's strip.
    """
    samples = sorted([*splits["train"], *splits[into]], key=lambda sample: sample.image)
    if not samples or any(TILE_NAME.fullmatch(sample.name) for sample in samples):  # tiles overlap
        return
    if any(len(sample.labels) for sample in splits[into]) and any(len(sample.labels) for sample in splits["train"]):
        if not from_gis or median_side(samples) < _LARGE:
            return
    elif not from_gis and max(sample.longer_side for sample in samples) < _LARGE:
        return
    parts = [divide(sample) for sample in samples]
    if held := [part for _, part in parts if part]:
        splits |= {"train": [part for part, _ in parts], into: held}
        note = f"The dataset has no split of its own, so a strip with a fifth of each scene's objects is {into}."
        notes[:] = [note if each.startswith(_EVERY_FIFTH) else each for each in notes]


def _hold_out(items: Sequence[ImageFiles], into: str, notes: list[str]) -> Splits:
    """Every fifth image. Tiles of one scene overlap, so they stay together."""
    units = [tile["scene"] if (tile := TILE_NAME.fullmatch(item.name)) else item for item in items]
    unit = "image" if units == list(items) else "tiled scene"
    notes.append(f"{_EVERY_FIFTH} {unit} in sorted order is held out as {into}.")
    held = set(list(dict.fromkeys(units))[4::5])
    splits: Splits = {"train": [], "val": [], "test": []}
    for item, own in zip(items, units, strict=True):
        splits[into if own in held else "train"].append(item)
    return splits
