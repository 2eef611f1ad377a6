"""Task-aligned assignment (Feng et al. 2021, TOOD)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from msyolo.geometry import to_box_frame
from msyolo.registry import TASK_UTILS

_CHUNK = 2**22
"""Object-anchor pairs examined at once."""

BoxesAt = Callable[[Tensor, Tensor], Tensor]
"""The predicted rboxes (N, 5) for N image and anchor indices. Few anchors lie inside an object and need decoding."""


class Objects(NamedTuple):
    """The G labelled objects of a batch: each one's image (G,), rbox (G, 5) and class (G,)."""

    images: Tensor
    boxes: Tensor
    labels: Tensor


class Positives(NamedTuple):
    """The P positive anchors of a batch: image, anchor and object indices, and the class score to learn."""

    images: Tensor
    anchors: Tensor
    objects: Tensor
    scores: Tensor


def _group_max(values: Tensor, groups: Tensor, size: int) -> Tensor:
    """For each value, the largest in its group."""
    return values.new_zeros(size).scatter_reduce(0, groups, values, "amax", include_self=False)[groups]


@TASK_UTILS.register_module()
class TaskAlignedAssigner:
    """Give each object the `topk` anchors inside it with the highest score^alpha x overlap^beta.

    An anchor that several objects want goes to the one it overlaps most. Overlaps are computed only for anchors
    inside an object, a chunk of objects at a time, so memory does not grow with objects times anchors.
    """

    def __init__(self, topk: int = 10, alpha: float = 0.5, beta: float = 6.0) -> None:
        self.topk, self.alpha, self.beta = topk, alpha, beta

    @torch.no_grad()
    def assign(
        self,
        logits: Tensor,
        boxes_at: BoxesAt,
        points: Tensor,
        stride: int,
        objects: Objects,
        overlap: Callable[[Tensor, Tensor], Tensor],
    ) -> Positives:
        """Match predicted `logits` (B, A, classes) and rboxes, made at `points` (A, 2), to `objects`.

        `stride` is the spacing of the finest points.
        """
        indices = torch.arange(len(objects.labels), device=points.device)
        chunks = [
            self._best_anchors(chunk, logits, boxes_at, points, stride, objects, overlap)
            for chunk in indices.split(max(1, _CHUNK // len(points)))
        ]
        owners, anchors, overlaps, alignment = (torch.cat(column) for column in zip(*chunks, strict=True))

        order = overlaps.argsort(stable=True)
        cells = (objects.images[owners] * len(points) + anchors)[order]
        ranks = torch.arange(len(order), device=points.device)
        won = order[ranks == _group_max(ranks, cells, len(logits) * len(points))]
        owners, anchors, overlaps, alignment = owners[won], anchors[won], overlaps[won], alignment[won]

        # An object's best anchor learns the best overlap as its score, and the others learn less in proportion.
        relative = (alignment - _group_max(alignment, owners, len(indices))).exp()
        return Positives(objects.images[owners], anchors, owners, relative * _group_max(overlaps, owners, len(indices)))

    def _best_anchors(
        self,
        chunk: Tensor,
        logits: Tensor,
        boxes_at: BoxesAt,
        points: Tensor,
        stride: int,
        objects: Objects,
        overlap: Callable[[Tensor, Tensor], Tensor],
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Object, anchor, overlap and log alignment of the top anchors of the objects indexed by `chunk`."""
        targets = objects.boxes[chunk, None]
        # A square 1.5 strides wide holds a grid point at any angle, so even the narrowest object has a candidate.
        half = targets[..., 2:4].clamp(min=1.5 * stride) / 2
        along, across = to_box_frame(points, targets)
        rows, anchors = ((along.abs() < half[..., 0]) & (across.abs() < half[..., 1])).nonzero(as_tuple=True)
        owners = chunk[rows]
        images = objects.images[owners]
        overlaps = overlap(boxes_at(images, anchors), objects.boxes[owners]).clamp(min=1e-4)
        # Logarithms, because overlap^6 of a tiny object underflows.
        scores = torch.nn.functional.logsigmoid(logits[images, anchors, objects.labels[owners]])
        alignment = self.alpha * scores + self.beta * overlaps.log()

        order = alignment.argsort(descending=True, stable=True)
        order = order[rows[order].argsort(stable=True)]
        rank = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
        top = order[rank < self.topk]
        return owners[top], anchors[top], overlaps[top], alignment[top]
