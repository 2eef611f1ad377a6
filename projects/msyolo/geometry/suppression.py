"""From a score for every anchor and class to the boxes that are reported."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from .nms import rotated_nms


@dataclass(frozen=True)
class Selection:
    """The best `nms_pre` candidates are suppressed class by class at `nms_iou`, and at most `max_per_img` stay."""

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
        scores, best = scores[anchors, labels].topk(min(len(anchors), self.nms_pre))
        boxes, labels = boxes_at(anchors[best]), labels[best]
        if self.oriented:
            keep = rotated_nms(boxes, scores, self.nms_iou, labels, self.max_per_img)
        else:
            hboxes = box_convert(boxes[:, :4], "cxcywh", "xyxy")
            keep = batched_nms(hboxes, scores, labels, self.nms_iou)[: self.max_per_img]
        return boxes[keep], scores[keep], labels[keep]
