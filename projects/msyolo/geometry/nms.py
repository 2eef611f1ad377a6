"""Greedy non-maximum suppression of rotated boxes."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .iou import Shapes, touching_pairs

# Larger blocks save calls, but clip more pairs whose better box turns out to be suppressed itself.
_BLOCK = 512


@torch.no_grad()
def rotated_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None, max_keep: int | None = None
) -> Tensor:
    """Indices of the rboxes (N, 5) or polygons (N, 4, 2) that survive, best first; equal scores (N,) keep their order.

    A box goes when its exact IoU with a better surviving box is above the threshold. With labels (N,), only a box of
    the same label counts. The work stops once `max_keep` boxes have survived.
    """
    shapes = Shapes.from_rboxes(boxes) if boxes.ndim == 2 else Shapes.from_polygons(boxes)
    order = scores.argsort(descending=True, stable=True)

    def conflicts(better: Tensor, worse: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Positions in `better` and `worse` of the pairs that overlap too much."""
        for rows, columns in touching_pairs(shapes.hboxes[better], shapes.hboxes[worse]):
            if better is worse:
                rows, columns = _select(rows < columns, rows, columns)
            if labels is not None:
                rows, columns = _select(labels[better[rows]] == labels[worse[columns]], rows, columns)
            rows, columns = _select(_may_exceed(shapes, better[rows], worse[columns], iou_threshold), rows, columns)
            if len(rows):
                overlap = shapes.overlap(shapes, better[rows], worse[columns])
                yield _select(overlap > iou_threshold, rows, columns)

    kept = order[:0]
    for block in order.split(_BLOCK):
        if max_keep is not None and len(kept) >= max_keep:
            break
        alive = torch.ones_like(block, dtype=torch.bool)
        for _, columns in conflicts(kept, block):
            alive[columns] = False
        block = block[alive]
        if pairs := list(conflicts(block, block)):
            rows, columns = (torch.cat(side) for side in zip(*pairs, strict=True))
            block = block[_survivors(len(block), rows, columns)]
        kept = torch.cat([kept, block])
    return kept[:max_keep]


def _select(mask: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    (chosen,) = mask.nonzero(as_tuple=True)
    return rows[chosen], columns[chosen]


def _may_exceed(shapes: Shapes, i: Tensor, j: Tensor, iou_threshold: float) -> Tensor:
    """Rule out pairs cheaply: two boxes share no more than the smaller one's area, or than their hulls share."""
    a, b = shapes.hboxes[i], shapes.hboxes[j]
    # The margin covers the rounding of hulls far from the origin.
    sides = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2]) + 1e-6 * a[:, 2:].abs()
    area_a, area_b = shapes.areas[i], shapes.areas[j]
    shared = torch.minimum(sides[:, 0] * sides[:, 1], torch.minimum(area_a, area_b))
    return shared >= iou_threshold * (area_a + area_b - shared)


def _survivors(count: int, better: Tensor, worse: Tensor) -> Tensor:
    """The mask (count,) that greedy NMS leaves, given each conflicting pair (P,).

    As in Cluster-NMS (Zheng et al., 2021), let the current survivors suppress until nothing changes. Each round settles
    at least one more link of every chain of conflicts, so a few rounds usually do.
    """
    alive = torch.ones(count, dtype=torch.bool, device=better.device)
    while True:
        after = torch.ones_like(alive).index_fill_(0, worse[alive[better]], False)
        if torch.equal(after, alive):
            return alive
        alive = after
