"""Test-time augmentation: each window is seen flipped, turned and scaled, and the views' boxes are fused."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from msyolo.errors import UserError
from msyolo.geometry import polygon_to_rbox, rbox_to_polygon
from msyolo.geometry.iou import polygon_iou
from msyolo.geometry.nms import rotated_nms
from msyolo.geometry.windows import hboxes_of, meeting_pairs
from msyolo.imagery.scaling import scaled
from msyolo.structures import Detections

from .backends.base import Backend

_SAME_OBJECT = 0.55  # the IoU of weighted boxes fusion
_FLOOR = 0.01  # a view's weak box still adds to its object's mean score


class View(NamedTuple):
    """An image is scaled, then mirrored from left to right, and then given anticlockwise quarter turns."""

    scale: float
    mirrored: bool
    turns: int

    def of(self, images: np.ndarray) -> np.ndarray:
        """(B, H, W, bands) -> (B, H', W', bands)."""
        images = np.stack([np.atleast_3d(scaled(image, self.scale)) for image in images])
        return np.rot90(images[:, :, ::-1] if self.mirrored else images, self.turns, (1, 2)).copy()

    def undo(self, polygons: np.ndarray, seen: Sequence[int], original: Sequence[int]) -> np.ndarray:
        """Polygons (N, 4, 2) from a view of the height and width `seen`, back in the `original` image."""
        x, y = np.moveaxis(polygons / np.array(seen[::-1]), -1, 0)
        for _ in range(self.turns):
            x, y = 1 - y, x
        if self.mirrored:  # the corners must still run the same way round
            x, y = 1 - x[:, ::-1], y[:, ::-1]
        return np.stack([x, y], -1) * original[::-1]


VIEWS = (
    *(View(1, False, 0), View(1, True, 2), View(1, False, 1), View(1, True, 3)),
    *(View(0.8, True, 0), View(0.8, False, 3), View(1.25, False, 2), View(1.25, True, 1)),
)
"""The square's eight symmetries, each once."""


class Augmented(Backend):
    """Another backend, over all `VIEWS`."""

    def __init__(self, backend: Backend, imgsz: int) -> None:
        if imgsz * max(view.scale for view in VIEWS) > backend.max_side:
            raise UserError("--tta enlarges images, which a --static export cannot take. Export without --static.")
        self._backend, self.batch_pixels = backend, backend.batch_pixels
        self.runtime, self.precision, self.box_width = backend.runtime, backend.precision, backend.box_width

    def preprocess(self, images: np.ndarray) -> np.ndarray:
        return images

    def network(self, inputs: np.ndarray, score_thr: float) -> list[list[Detections]]:
        """Each view's detections in each image, in that image's own pixels."""
        views = []
        for view in VIEWS:
            seen = view.of(inputs)
            found = self._backend(seen, min(score_thr, _FLOOR))
            sizes = seen.shape[1:3], inputs.shape[1:3]
            views.append([replace(each, polygons=view.undo(each.polygons, *sizes)) for each in found])
        self.box_width = self._backend.box_width  # one of OpenMMLab's knows it only once it has run
        return views

    def postprocess(self, outputs: list[list[Detections]], score_thr: float) -> list[Detections]:
        fused = [fuse(each, rectangles=self.box_width == 5) for each in zip(*outputs, strict=True)]
        return [each.take(each.scores > score_thr) for each in fused]


def fuse(views: Sequence[Detections], rectangles: bool) -> Detections:
    """One box for each object, after weighted boxes fusion (Solovyev et al., 2021).

    Each view gives an object its best box. The corners are their mean, weighted by score. The score is the mean over
    all views, so it is low for what only one of them finds. With `rectangles`, each mean becomes one again.
    """
    owners = np.repeat(np.arange(len(views)), [len(each.scores) for each in views])
    found = Detections(*map(np.concatenate, zip(*((v.polygons, v.scores, v.labels) for v in views), strict=True)))
    if not len(owners):
        return found
    leaders, members = _clusters(found)
    order = np.argsort(-found.scores[members], kind="stable")
    best = order[np.unique((leaders * len(views) + owners[members])[order], return_index=True)[1]]
    leaders, members = leaders[best], members[best]

    # Views start a box at different corners.
    shifts = np.stack([np.roll(found.polygons[members], shift, 1) for shift in range(4)])
    nearest = np.square(shifts - found.polygons[leaders]).sum((2, 3)).argmin(0)
    corners, weights = shifts[nearest, np.arange(len(members))], found.scores[members].astype(np.float64)
    objects, starts = np.unique(leaders, return_index=True)
    totals = np.add.reduceat(weights, starts)
    polygons = np.add.reduceat(corners * weights[:, None, None], starts) / totals[:, None, None]
    if rectangles:
        polygons = rbox_to_polygon(polygon_to_rbox(torch.from_numpy(polygons))).numpy()
    return Detections(polygons, (totals / len(views)).astype(found.scores.dtype), found.labels[objects])


def _clusters(found: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of indices (P,), (P,): a box that survives suppression, and one of its class that overlaps it most."""
    polygons, scores, labels = map(torch.from_numpy, (found.polygons, found.scores, found.labels))
    kept = rotated_nms(polygons, scores, _SAME_OBJECT, labels).numpy()
    hulls = hboxes_of(found.polygons)
    parts: list[tuple[np.ndarray, ...]] = [(kept, kept, np.full(len(kept), np.inf))]
    for place, member in meeting_pairs(hulls[kept], hulls):
        alike = found.labels[kept[place]] == found.labels[member]
        leader, member = kept[place[alike]], member[alike]
        overlap = polygon_iou(polygons[leader], polygons[member], aligned=True).numpy()
        close = overlap > _SAME_OBJECT
        parts.append((leader[close], member[close], overlap[close]))
    leaders, members, overlaps = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-overlaps, kind="stable")
    closest = order[np.unique(members[order], return_index=True)[1]]
    return leaders[closest], members[closest]
