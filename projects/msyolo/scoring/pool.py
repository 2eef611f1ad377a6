"""Join a test set into flat arrays, so that overlaps are computed for many images in one call."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..errors import UserError
from ..geometry import polygon_area, polygon_iou, polygon_to_hbox, polygon_to_rbox, probiou, rbox_to_polygon
from ..geometry.iou import touching_pairs
from .matching import Pairs
from .records import Detections, Truth

_CHUNK = 1 << 14


@dataclass(frozen=True)
class Pool:
    """The boxes of all images, end to end."""

    polygons: torch.Tensor  # (N, 4, 2)
    rboxes: torch.Tensor  # (N, 5)
    areas: np.ndarray  # (N,)
    labels: np.ndarray  # (N,)
    starts: list[int]  # image i owns starts[i]:starts[i + 1]

    @classmethod
    def join(cls, images: Sequence[Truth | Detections], class_count: int) -> "Pool":
        """Check and join one record per image."""
        for number, image in enumerate(images):
            _check(image, class_count, f"{type(image).__name__} of image {number + 1}")
        corners = flatten([image.polygons for image in images], np.float64)
        polygons = torch.from_numpy(corners.reshape(-1, 4, 2))
        return cls(
            polygons,
            torch.cat([polygon_to_rbox(chunk) for chunk in polygons.split(_CHUNK)]),
            torch.cat([polygon_area(chunk) for chunk in polygons.split(_CHUNK)]).numpy(),
            flatten([image.labels for image in images], np.int64),
            np.cumsum([0, *(len(image.labels) for image in images)]).tolist(),
        )

    @property
    def images(self) -> np.ndarray:
        """(N,) the image that each box lies in."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))


def flatten(arrays: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    """Join any number of arrays, even none, into one flat array."""
    return np.concatenate([np.zeros(0, dtype), *(np.asarray(array, dtype).ravel() for array in arrays)])


def overlapping_pairs(found: Pool, objects: Pool) -> tuple[Pairs, Pairs]:
    """The pairs of one image and one class that may overlap: with polygon IoU, and with ProbIoU."""
    pairs = _neighbours(found, objects)
    exact, gaussian = [], []
    for i, j in pairs.split(_CHUNK, dim=1):
        exact.append(polygon_iou(found.polygons[i], objects.polygons[j], aligned=True))
        gaussian.append(probiou(found.rboxes[i], objects.rboxes[j]))
    rows, columns = pairs.numpy()
    # Whole-pixel boxes often overlap by exactly a threshold, and the last bit must not decide those matches.
    return Pairs(rows, columns, torch.cat(exact).numpy().round(12)), Pairs(rows, columns, torch.cat(gaussian).numpy())


def _neighbours(found: Pool, objects: Pool) -> torch.Tensor:
    """(2, P) indices of the pairs whose rectangles' upright hulls meet.

    This loses no match under ProbIoU either: for rectangles that do not meet, it is below 0.28.
    """
    a, b = (
        torch.cat([polygon_to_hbox(rbox_to_polygon(chunk)) for chunk in pool.rboxes.split(_CHUNK)])
        for pool in (found, objects)
    )
    parts: list[np.ndarray] = [np.zeros((2, 0), np.int64)]
    for image in range(len(found.starts) - 1):
        (a_start, a_end), (b_start, b_end) = found.starts[image : image + 2], objects.starts[image : image + 2]
        for rows, columns in touching_pairs(a[a_start:a_end], b[b_start:b_end]):
            pairs = np.stack([rows.numpy() + a_start, columns.numpy() + b_start])
            parts.append(pairs[:, found.labels[pairs[0]] == objects.labels[pairs[1]]])
    return torch.from_numpy(np.concatenate(parts, axis=1))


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
