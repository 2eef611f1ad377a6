"""Deciding whether a loader reads whole images or tiles of them. docs/scenes.md states the rule."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from msyolo.datasets.dataset import learned_scale
from msyolo.formats import Dataset, Sample
from msyolo.formats.records import median_side
from msyolo.tiling.cutting import WHOLE_UP_TO, default_overlap
from msyolo.tiling.tileset import scored_samples, tile_side

TOO_MANY = 0.2
"""Images are whole scenes when shrinking them would lose more than this share of their objects."""

_WORTH_A_NOTE = 0.02
# In an image longer than the first number, an object is lost if it is shrunk to a width below the second.
_LEAST_WIDTHS = ((2048, 16), (1024, 5))


def tile_for_training(dataset: Any, folder: Dataset, size: int | None) -> tuple[dict[str, Any], list[str]]:
    """Set a training `dataset`'s tile if it needs one. Returns the `learned_scale`, and notes."""
    samples = folder.split(dataset.get("split", "train"))
    notes = [] if tile_side(folder) else _decide(dataset, samples, size, size, always=False)
    return learned_scale(folder, samples, dataset.get("tile")), notes


def tile_for_testing(dataset: Any, folder: Dataset, size: int | None, learned: Mapping[str, Any]) -> list[str]:
    """Set a test `dataset`'s tile so that the model sees objects at the scale that it has `learned`. Returns notes."""
    if tile_side(folder):
        return ["The tiles' detections are merged, and whole scenes are scored."]
    side = learned.get("image_side") or size
    return _decide(dataset, scored_samples(folder, dataset.split), size, side, learned.get("tiled", False))


def share_lost(samples: Sequence[Sample], size: int, usual_side: int) -> float:
    """The share of the objects that vanish when large images are shrunk to `size` px.

    Large is over 1,024 px, and over `WHOLE_UP_TO` times `usual_side`, which the model is meant for. Where there are
    no labels to tell, this is the share of the images that are large.
    """
    large = lost = 0
    for sample in samples:
        side = sample.longer_side
        least = next((width for limit, width in _LEAST_WIDTHS if side > max(limit, WHOLE_UP_TO * usual_side)), None)
        if least is not None:
            widths = np.linalg.norm(sample.polygons - np.roll(sample.polygons, 1, axis=1), axis=2).min(1)
            large, lost = large + 1, lost + int((widths * size / side < least).sum())
    objects = sum(len(sample.labels) for sample in samples)
    return lost / objects if objects else large / len(samples)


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
    if size and (lost > _WORTH_A_NOTE or median_side(samples) > 3 * size):
        longest = max(sample.longer_side for sample in samples)
        return [
            f"Images of up to {longest} px are shrunk to {size} px. "
            "To keep small objects, raise --imgsz, or cut tiles with tools/split_scenes.py."
        ]
    return []
