"""Join a test set into flat arrays, so that overlaps are computed for many images in one call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from msyolo.structures import Detections, Truth

from ..errors import UserError
from ..geometry import polygon_area, polygon_iou, polygon_to_hbox, polygon_to_rbox, probiou, rbox_to_polygon
from ..geometry.windows import meeting_pairs
from .matching import Pairs

_CHUNK = 1 << 14


@dataclass(frozen=True)
class Pool:
    """The boxes of all images, end to end."""

    polygons: torch.Tensor  # (N, 4, 2)
    areas: np.ndarray  # (N,)
    labels: np.ndarray  # (N,)
    images: np.ndarray  # (N,), the image that each box lies in

    @classmethod
    def join(cls, images: Sequence[Truth | Detections], class_count: int) -> Pool:
        """Check and join one record per image."""
        for number, image in enumerate(images):
            _check(image, class_count, f"{type(image).__name__} of image {number + 1}")
        corners = flatten([image.polygons for image in images], np.float64)
        polygons = torch.from_numpy(corners.reshape(-1, 4, 2))
        return cls(
            polygons,
            torch.cat([polygon_area(chunk) for chunk in polygons.split(_CHUNK)]).numpy(),
            flatten([image.labels for image in images], np.int64),
            np.repeat(np.arange(len(images), dtype=np.int32), [len(image.labels) for image in images]),
        )


def flatten(arrays: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    """Join any number of arrays, even none, into one flat array."""
    return np.concatenate([np.zeros(0, dtype), *(np.asarray(array, dtype).ravel() for array in arrays)])


def overlapping_pairs(found: Pool, objects: Pool) -> tuple[Pairs, Pairs]:
    """The pairs of one image and one class that may overlap: with polygon IoU, and with ProbIoU."""
    a, b = (pool.labels << 32 | pool.images for pool in (found, objects))
    # Most weak detections are of a class that their image lacks, and need no geometry.
    candidates = np.flatnonzero(np.isin(a, b))
    polygons = found.polygons[candidates]
    rboxes = [torch.cat(list(map(polygon_to_rbox, each.split(_CHUNK)))) for each in (polygons, objects.polygons)]
    pairs = _neighbours(rboxes, [a[candidates], b])
    exact, gaussian = [], []
    for i, j in torch.from_numpy(pairs).split(_CHUNK, dim=1):
        exact.append(polygon_iou(polygons[i], objects.polygons[j], aligned=True))
        gaussian.append(probiou(rboxes[0][i], rboxes[1][j]))
    rows, columns = candidates[pairs[0]], pairs[1]
    # Whole-pixel boxes often overlap by exactly a threshold, and the last bit must not decide those matches.
    return Pairs(rows, columns, torch.cat(exact).numpy().round(12)), Pairs(rows, columns, torch.cat(gaussian).numpy())


def _neighbours(rboxes: Sequence[torch.Tensor], groups: Sequence[np.ndarray]) -> np.ndarray:
    """(2, P) indices into two sets of rboxes (N, 5), for the pairs whose `groups` (N,) agree and upright hulls meet.

    This loses no match under ProbIoU either: for rectangles that do not meet, it is below 0.28.
    """
    hulls = [polygon_to_hbox(rbox_to_polygon(each)).numpy() for each in rboxes]
    # Each group moves to its own cell of a grid, so that one spatial index serves them all.
    known, cell = np.unique(groups[1]), 4 * max(abs(each).max(initial=1) for each in hulls)
    places = (np.divmod(np.searchsorted(known, each), math.isqrt(len(known)) + 1) for each in groups)
    a, b = (each + cell * np.stack(place * 2, 1) for each, place in zip(hulls, places, strict=True))
    return np.concatenate([np.zeros((2, 0), np.int64), *meeting_pairs(a, b)], axis=1)


def _check(image: Truth | Detections, class_count: int, where: str) -> None:
    count = len(image.labels)
    for field in ("polygons", "labels", "difficult" if isinstance(image, Truth) else "scores"):
        value = getattr(image, field)
        shape = (count, 4, 2) if field == "polygons" else (count,)
        if np.shape(value) != shape and (count or np.size(value)):
            raise UserError(f"{where}: with {count} labels, {field} must have shape {shape}, not {np.shape(value)}")
        if not np.isfinite(value).all():
            raise UserError(f"{where}: {field} contain NaN or infinity")
    if count and not 0 <= np.min(image.labels) <= np.max(image.labels) < class_count:
        raise UserError(f"{where}: labels must lie in 0 to {class_count - 1}, not {np.unique(image.labels).tolist()}")
