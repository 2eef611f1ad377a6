"""Greedy non-maximum suppression of rotated boxes, and the vote of those that it removes."""

from itertools import product

import torch
from torch import Tensor

from .boxes import nearest_form
from .iou import Shapes

# Larger blocks save calls, but clip more pairs whose better box turns out to be suppressed itself.
_BLOCK, _BLOCK_OFF_CPU = 384, 4096


@torch.no_grad()
def rotated_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    labels: Tensor | None = None,
    max_keep: int | None = None,
    upright: bool = False,
) -> Tensor:
    """Indices of the rboxes (N, 5) or polygons (N, 4, 2) that survive, best first; equal scores (N,) keep their order.

    A box goes when its exact IoU with a better surviving box is above the threshold. With labels (N,), only a box of
    the same label counts. The work stops once `max_keep` boxes have survived. `upright` promises that no box is turned.
    """
    order = scores.argsort(descending=True, stable=True)
    if len(order) < 2:
        return order[:max_keep]
    rivals = _Rivals(boxes, labels, iou_threshold, upright)
    size = _BLOCK if boxes.is_cpu else _BLOCK_OFF_CPU
    kept = order[:0]
    for block in order.split(size):
        if max_keep is not None and len(kept) >= max_keep:
            break
        for start in range(0, len(kept), size):
            _, beaten = rivals.conflicts(kept[start : start + size], block)
            block = block[torch.ones_like(block, dtype=torch.bool).index_fill_(0, beaten, False)]
        kept = torch.cat([kept, block[_survivors(len(block), *rivals.conflicts(block, block))]])
    return kept[:max_keep]


@torch.no_grad()
def voted(boxes: Tensor, scores: Tensor, labels: Tensor, keep: Tensor, iou_threshold: float, upright: bool) -> Tensor:
    """The rboxes `keep` of `boxes` (N, 5), each moved to the mean of those of its label that overlap it by more.

    This is box voting (Gidaris and Komodakis 2015). A box weighs its score squared, so weak ones change little.
    """
    if len(keep) in (0, len(boxes)):
        return boxes[keep]
    rivals, size = _Rivals(boxes, labels, iou_threshold, upright), _BLOCK if boxes.is_cpu else _BLOCK_OFF_CPU
    sums = boxes.new_zeros(len(boxes), 6)  # of the weighted moves, and of the weights
    for winners, voters in product(keep.split(size), torch.arange(len(boxes), device=keep.device).split(4 * size)):
        rows, columns = rivals.conflicts(winners, voters)
        winners, voters = winners[rows], voters[columns]
        own, weights = boxes[winners], scores[voters, None].square()
        moves = nearest_form(boxes[voters], own[:, 4]) - own
        sums.index_add_(0, winners, torch.cat([moves * weights, weights], 1))
    moves, weights = sums[keep].split([5, 1], 1)
    return boxes[keep] + moves / weights.clamp(min=1e-30)


class _Rivals:
    """Finds the pairs of boxes that overlap too much."""

    def __init__(self, boxes: Tensor, labels: Tensor | None, threshold: float, upright: bool) -> None:
        self.labels, self.threshold, self.upright = labels, threshold, upright
        self.shapes = Shapes.from_rboxes(boxes) if boxes.ndim == 2 else Shapes.from_polygons(boxes)
        # Two boxes conflict when they share more than the sum of their quotas.
        quotas = self.shapes.areas * (threshold / (1 + threshold))
        low, high = self.shapes.hboxes.T.split(2)
        # The margin covers the rounding of hulls far from the origin.
        self.bounds = torch.cat([low, high if upright else high + 1e-6 * high.abs(), quotas[None]])

    def conflicts(self, better: Tensor, worse: Tensor) -> tuple[Tensor, Tensor]:
        """Positions of each such pair in the indices `better` and `worse`, which may be the same sorted block."""
        a, b = self.bounds.index_select(1, better)[:, :, None], self.bounds.index_select(1, worse)[:, None]
        # Two boxes share no more than their upright hulls do, which rules out most pairs.
        width, height = torch.minimum(a[2:4], b[2:4]).sub_(torch.maximum(a[:2], b[:2]))
        possible = width.clamp_min_(0).mul_(height).sub_(a[4]) > b[4]
        if better is worse:
            # Not triu_, which wakes PyTorch's threads at any size. They then spin while OpenVINO needs the cores.
            ranks = torch.arange(len(better), device=better.device)
            possible &= ranks[:, None] < ranks
        if self.labels is not None:
            possible &= self.labels[better, None] == self.labels[worse]
        rows, columns = possible.nonzero(as_tuple=True)
        if self.upright or not len(rows):
            return rows, columns
        overlap = self.shapes.overlap(self.shapes, better.index_select(0, rows), worse.index_select(0, columns))
        (chosen,) = (overlap > self.threshold).nonzero(as_tuple=True)
        return rows[chosen], columns[chosen]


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
