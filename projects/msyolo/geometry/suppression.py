"""From a score for every anchor and class to the boxes that are reported."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from msyolo.defaults import SCORE_THR
from msyolo.structures import Detections

from .iou import polygon_iou
from .nms import rotated_nms
from .windows import meeting_pairs

_LEAST_BUDGET = 1000
_SAME_OBJECT = 0.9


def room_for(limit: int, needed: int) -> int:
    """A limit from 1,000 only bounds the work on weak boxes, and gives way to `needed`. A lower one is meant."""
    return limit if limit < _LEAST_BUDGET else max(limit, needed)


@dataclass(frozen=True)
class Suppression:
    """The best `nms_pre` candidates are suppressed class by class at `nms_iou`, and at most `max_per_img` stay.

    Both limits make `room_for` every box above `SCORE_THR`.
    """

    oriented: bool
    nms_iou: float
    nms_pre: int
    max_per_img: int

    def __call__(
        self, scores: Tensor, boxes_at: Callable[[Tensor], Tensor], score_thr: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Rboxes (N, 5), scores (N,) and labels (N,), best first.

        `scores` is (A, classes), and `boxes_at` gives the rboxes at some of the A anchors.
        """
        anchors, labels = (scores > score_thr).nonzero(as_tuple=True)
        scores = scores[anchors, labels]
        confident = int((scores > SCORE_THR).sum())
        scores, best = scores.topk(min(len(anchors), room_for(self.nms_pre, confident)))
        boxes, labels = boxes_at(anchors[best]), labels[best]
        if self.oriented:
            keep = rotated_nms(boxes, scores, self.nms_iou, labels, room_for(self.max_per_img, confident))
        else:
            keep = batched_nms(box_convert(boxes[:, :4], "cxcywh", "xyxy"), scores, labels, self.nms_iou)
        keep = keep[: room_for(self.max_per_img, int((scores[keep] > SCORE_THR).sum()))]
        return boxes[keep], scores[keep], labels[keep]


def one_per_object(found: Detections) -> Detections:
    """`found`, best first, without each box that a better one of another class covers at an IoU above 0.9."""
    hulls = np.concatenate([found.polygons.min(1), found.polygons.max(1)], 1)
    polygons, kept = torch.from_numpy(found.polygons), np.ones(len(hulls), bool)
    for pairs in meeting_pairs(hulls, hulls):
        better, worse = pairs[:, np.less(*pairs) & np.not_equal(*found.labels[pairs])]
        kept[worse[(polygon_iou(polygons[better], polygons[worse], aligned=True) > _SAME_OBJECT).numpy()]] = False
    return found.take(kept)
