"""Task-aligned assignment (Feng et al. 2021, TOOD), in shapes that depend only on the number of objects."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from msyolo.geometry import to_box_frame
from msyolo.registry import TASK_UTILS

from .batches import Objects
from .dense import Grid

_CHUNK = 2**19
"""Object-anchor pairs examined at once."""

Overlap = Callable[[Tensor, Tensor], Tensor]


class Positives(NamedTuple):
    """P places for positive anchors: an index into the batch's B x A anchors, the object, and the score to learn.

    A place that is not used has the score 0.
    """

    cells: Tensor
    objects: Tensor
    scores: Tensor


@TASK_UTILS.register_module()
class TaskAlignedAssigner:
    """Give each object the `topk` anchors inside it with the highest score^alpha x overlap^beta.

    An anchor that several objects want goes to the one it overlaps most. The candidates are the `window` x `window`
    anchors around an object's centre on each level, so time and memory grow with the objects alone.
    """

    def __init__(self, topk: int = 10, alpha: float = 0.5, beta: float = 6.0, window: int = 12) -> None:
        self.topk, self.alpha, self.beta, self.window = topk, alpha, beta, window

    @torch.no_grad()
    def assign(self, logits: Tensor, boxes: Tensor, grid: Grid, objects: Objects, overlap: Overlap) -> Positives:
        """Match predicted `logits` (B, A, classes) and rboxes (B, A, 5) to `objects`."""
        step = max(_CHUNK // (len(grid.levels) * self.window**2), 1)
        chunks = zip(*(part.split(step) for part in objects), strict=True)
        best = [self._best_anchors(logits, boxes, grid, Objects(*chunk), overlap) for chunk in chunks]
        cells, overlaps, alignment = (torch.cat(column) for column in zip(*best, strict=True))

        # Of equal claims on an anchor, the last wins.
        anchors, places = logits.shape[:2].numel(), torch.arange(cells.numel(), device=cells.device).view_as(cells)
        claims = places.where(overlaps == _group_max(overlaps, cells, anchors), -1)
        lost = (places != _group_max(claims, cells, anchors)) | (overlaps == 0)
        overlaps, alignment = overlaps.masked_fill(lost, 0), alignment.masked_fill(lost, -1e9)

        # An object's best anchor learns the best overlap as its score, and the others learn less in proportion.
        scores = (alignment - alignment.amax(1, keepdim=True)).exp() * overlaps.amax(1, keepdim=True)
        positives = Positives(cells.flatten(), places.flatten() // cells.shape[1], scores.flatten())
        if cells.numel() > anchors:  # in a dense crowd, most places are not used
            used = positives.scores.topk(anchors, sorted=False).indices
            return Positives(*(part[used] for part in positives))
        return positives

    def _best_anchors(
        self, logits: Tensor, boxes: Tensor, grid: Grid, objects: Objects, overlap: Overlap
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Cell, overlap and log alignment (G, topk) of each object's top anchors. An unused place has overlap 0."""
        targets, (anchors, on_map) = objects.boxes[:, None], grid.windows(objects.boxes[:, :2], self.window)
        # A square 1.5 strides wide holds a grid point at any angle, so even the narrowest object has a candidate.
        half = targets[..., 2:4].clamp(min=1.5 * grid.finest) / 2
        along, across = to_box_frame(_rows(grid.points, anchors), targets)
        inside = on_map & (along.abs() < half[..., 0]) & (across.abs() < half[..., 1]) & (objects.labels[:, None] >= 0)

        cells = anchors.add(objects.images[:, None], alpha=logits.shape[1])
        overlaps = overlap(_rows(boxes.flatten(0, 1), cells), targets).clamp(min=1e-4).where(inside, 0)
        # Logarithms, because overlap^6 of a tiny object underflows.
        scores = F.logsigmoid(logits.take(objects.labels[:, None].clamp(min=0).add(cells, alpha=logits.shape[2])))
        alignment, top = (self.alpha * scores + self.beta * overlaps.log()).topk(min(self.topk, cells.shape[1]))
        return cells.gather(1, top), overlaps.gather(1, top), alignment


def _rows(table: Tensor, indices: Tensor) -> Tensor:
    """(N, C) and (...) -> (..., C), with each column contiguous, as the arithmetic on it prefers."""
    return table.T.contiguous().index_select(1, indices.flatten()).unflatten(1, indices.shape).movedim(0, -1)


def _group_max(values: Tensor, groups: Tensor, size: int) -> Tensor:
    """For each value, the largest in its group."""
    largest = values.new_zeros(size).scatter_reduce_(0, groups.flatten(), values.flatten(), "amax", include_self=False)
    return largest.take(groups)
