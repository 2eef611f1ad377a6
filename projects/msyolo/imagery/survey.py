"""One choice of bands and one stretch for a whole training set, so that a value means the same in every image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msyolo.structures import Stretch

from .images import open_image
from .stretch import limits_of, parts, recognise

_IMAGES, _OBJECTS, _PIXELS = 64, 512, 2**20
_OBJECT_PERCENTILES = (10, 90)


def _spread(items: Any, count: int) -> Any:
    return items[:: max(-(-len(items) // count), 1)]


def measure_stretch(
    images: Sequence[tuple[Path, NDArray[Any]]],
    bands: Sequence[int] | None,
    kind: str | None,
    known: Stretch | None = None,
) -> Stretch:
    """Limits for each band, from some of the `images`, each with its objects' corners (N, 4, 2).

    Objects are often rarer than the percentiles that the ground sets, so the limits widen to hold them.

    Args:
        kind: That of the values. None recognises it.
        known: The stretch of the starting weights, which is kept if the images' medians lie inside it.
    """
    images = _spread(images, _IMAGES)
    ground: list[Any] = []
    beside: list[Any] = []
    objects: list[Any] = []
    is_float = True
    for path, polygons in images:
        with open_image(path, bands) as raster:
            own, neighbours = raster.sample(_PIXELS // len(images))
            ground.append(own)
            beside.append(neighbours)
            is_float &= raster.dtype.kind == "f"
            for polygon in _spread(polygons[polygons[:, 0, 1].argsort()], _OBJECTS // len(images)):
                # A square that lies inside the box at any angle.
                reach = min(np.linalg.norm(polygon - np.roll(polygon, 1, 0), axis=1).min() / 3, 8)
                size = np.array([raster.width, raster.height])
                low = (polygon.mean(0) - reach).astype(int).clip(0, size - 1)
                high = (polygon.mean(0) + reach).astype(int).clip(low + 1, size)
                objects.append(raster.measurable([*low, *high]).reshape(-1, own.shape[1]))
    if len({each.shape[1] for each in ground}) > 1:  # grey images among colour ones share one pair of limits
        ground, beside, objects = ([each.reshape(-1, 1) for each in part] for part in (ground, beside, objects))
    sample = np.concatenate(ground)
    inside = np.concatenate([sample[:0], *objects])
    if known and _holds(parts(known)[1], sample):
        return known
    kind = kind or recognise(sample, np.concatenate(beside), is_float)
    limits = [limit for band in zip(sample.T, inside.T, strict=True) for limit in _limits(*band, kind)]
    return (kind, *limits) if kind in ("power", "decibels") else tuple(limits)


def _holds(limits: NDArray[np.float64], sample: NDArray[np.float64]) -> bool:
    if len(limits) not in (1, sample.shape[1]):
        return False
    shares = (np.ma.median(np.ma.masked_invalid(sample), 0) - limits[:, 0]) / np.ptp(limits, axis=1)
    return bool(((shares > 1 / 255) & (shares < 1)).all())


def _limits(ground: NDArray[np.float64], objects: NDArray[np.float64], kind: str) -> tuple[float, float]:
    low, high = limits_of(ground, kind)
    if kind == "linear" and (objects := objects[np.isfinite(objects)]).size:
        least, most = np.percentile(objects, _OBJECT_PERCENTILES).tolist()
        low, high = min(low, least), max(high, most)
    if low == high:  # one value, or one beside zero
        low, high = min(low, 0), max(high, 0)
    return (float(low), float(high)) if low < high else (0.0, 1.0)
