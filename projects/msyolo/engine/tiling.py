"""Deciding whether a loader reads whole images or tiles of them. docs/scenes.md states the rule."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from msyolo.formats import Dataset, Sample
from msyolo.formats.scenes import TOO_MANY, default_overlap, share_lost
from msyolo.formats.tileset import scored_samples, tile_side

_WORTH_A_NOTE = 0.02


def tile_for_training(dataset: Any, folder: Dataset, size: int | None) -> tuple[dict[str, Any], list[str]]:
    """Set a training `dataset`'s tile if it needs one. Returns the scale that the model learns, and notes.

    The scale has the keys `tiled` and `image_side`, as a checkpoint's `dataset_meta` does.
    """
    if side := tile_side(folder):
        return {"tiled": True, "image_side": side}, []
    samples = folder.split(dataset.get("split", "train"))
    notes = _decide(dataset, samples, size, size, always=False)
    tile = dataset.get("tile")
    return {"tiled": bool(tile), "image_side": tile or _median_side(samples)}, notes


def tile_for_testing(dataset: Any, folder: Dataset, size: int | None, learned: Mapping[str, Any]) -> list[str]:
    """Set a test `dataset`'s tile so that the model sees objects at the scale that it has `learned`. Returns notes."""
    if tile_side(folder):
        return ["The tiles' detections are merged, and whole scenes are scored."]
    side = learned.get("image_side") or size
    return _decide(dataset, scored_samples(folder, dataset.split), size, side, learned.get("tiled", False))


def _decide(dataset: Any, samples: Sequence[Sample], size: int | None, side: int | None, always: bool) -> list[str]:
    """Tiles are `side` px, and the input is `size` px, or None where the pipeline does not resize."""
    lost = share_lost(samples, size or side, side) if side else 0
    if "tile" not in dataset and (always or lost > TOO_MANY):
        dataset.tile = side
    if tile := dataset.get("tile"):
        return [
            f"The {dataset.get('split', 'train')} images are read at their own resolution, as {tile} px tiles that "
            f"overlap by {default_overlap(tile)} px."
        ]
    if size and (lost > _WORTH_A_NOTE or _median_side(samples) > 3 * size):
        longest = max(max(sample.width, sample.height) for sample in samples)
        return [
            f"Images of up to {longest} px are shrunk to {size} px. "
            "To keep small objects, raise --imgsz, or cut tiles with tools/split_scenes.py."
        ]
    return []


def _median_side(samples: Sequence[Sample]) -> int:
    return statistics.median_low(max(sample.width, sample.height) for sample in samples)
