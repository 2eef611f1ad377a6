"""From a score for every anchor and class to the boxes that are reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from msyolo.defaults import SCORE_THR
from msyolo.errors import UserError

from .nms import rotated_nms, voted

_LEAST_BUDGET = 1000
_VOTING_IOU = 0.5

Kept = tuple[Tensor, Tensor, Tensor]
"""Rboxes (N, 5), scores (N,) and labels (N,), best first."""


def room_for(limit: int, needed: int) -> int:
    """A limit from 1,000 only bounds the work on weak boxes, and gives way to `needed`. A lower one is meant."""
    return limit if limit < _LEAST_BUDGET else max(limit, needed)


@dataclass(frozen=True)
class Suppression:
    """The best `nms_pre` candidates are suppressed class by class at `nms_iou`, and at most `max_per_img` stay.

    Both limits make `room_for` every box above `SCORE_THR`. With `vote`, a box that stays becomes the mean of the
    candidates that it suppresses at an IoU above 0.5, and of itself.
    """

    oriented: bool
    nms_iou: float
    nms_pre: int
    max_per_img: int
    vote: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.nms_iou <= 1 and min(self.nms_pre, self.max_per_img) >= 1):
            raise UserError(
                "A YOLO head needs an IoU for suppression from 0 to 1, and nms_pre and max_per_img from 1, "
                f"not {self.nms_iou}, {self.nms_pre} and {self.max_per_img}."
            )

    def __call__(self, boxes: Tensor, scores: Tensor, score_thr: float) -> list[Kept]:
        """What stays in each image, from rboxes (B, A, 5) and scores (B, A, classes), on their device."""
        # A box with no width was not computed: in low precision, a score at the very threshold may pass only here.
        images, anchors, labels = ((scores > score_thr) & (boxes[..., 2:3] > 0)).nonzero(as_tuple=True)
        found = boxes[images, anchors], scores[images, anchors, labels], labels
        if not boxes.is_cpu and len(images) <= min(self.nms_pre, self.max_per_img):
            # No limit can be reached, so one pass serves the whole batch.
            groups = labels.add(images, alpha=scores.shape[2])
            keep = rotated_nms(*found[:2], self.nms_iou, groups, upright=not self.oriented)
            images, order = images[keep].sort(stable=True)
            keep = keep[order]
            return _by_image([self._boxes(*found[:2], groups, keep), found[1][keep], labels[keep]], images, len(boxes))
        return [self._suppress(*each) for each in _by_image(found, images, len(boxes))]

    def _suppress(self, boxes: Tensor, scores: Tensor, labels: Tensor) -> Kept:
        confident = int((scores > SCORE_THR).sum())
        scores, best = scores.topk(min(len(scores), room_for(self.nms_pre, confident)))
        boxes, labels = boxes[best], labels[best]
        keep = rotated_nms(
            boxes, scores, self.nms_iou, labels, room_for(self.max_per_img, confident), not self.oriented
        )
        keep = keep[: room_for(self.max_per_img, int((scores[keep] > SCORE_THR).sum()))]
        return self._boxes(boxes, scores, labels, keep), scores[keep], labels[keep]

    def _boxes(self, boxes: Tensor, scores: Tensor, groups: Tensor, keep: Tensor) -> Tensor:
        if not self.vote:
            return boxes[keep]
        return voted(boxes, scores, groups, keep, max(self.nms_iou, _VOTING_IOU), not self.oriented)


def _by_image(columns: Sequence[Tensor], images: Tensor, count: int) -> list[Any]:
    sizes = images.bincount(minlength=count).tolist() if count > 1 else [len(images)]
    return list(zip(*(column.split(sizes) for column in columns), strict=True))
