"""Loss terms that OpenMMLab lacks. The functions serve the YOLO heads, and give one value per positive anchor."""

import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from mmdet.models.losses import weight_reduce_loss
from torch import Tensor, nn

from msyolo.geometry import probiou, rbox_iou
from msyolo.registry import MODELS


def distribution_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Distribution focal loss (Li et al. 2020) of `logits` (P, 4, bins) for `distances` (P, 4), in bins.

    A distance is shared between its two nearest bins. One outside their range takes the nearest end.
    """
    bins = torch.arange(logits.shape[-1], device=logits.device)
    shares = F.relu(1 - (distances.clamp(0, len(bins) - 1.01)[..., None] - bins).abs())
    return -(shares * logits.log_softmax(-1)).sum(-1).mean(-1)


def square_angle_loss(angles: Tensor, targets: Tensor) -> Tensor:
    """sin^2(2 x angle error) against rboxes `targets` (P, 5), fading as they lengthen.

    A square's Gaussian is a circle, so ProbIoU alone gives its angle no gradient.
    """
    squareness = (-(targets[:, 2] / targets[:, 3]).log().square() / 9).exp()
    return squareness * (2 * (angles - targets[:, 4])).sin().square()


class _BoxLoss(nn.Module, ABC):
    """A loss on decoded rboxes, called as OpenMMLab's heads call theirs."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    @abstractmethod
    def per_box(self, boxes: Tensor, targets: Tensor) -> Tensor:
        """(P, 5) and (P, 5) -> (P,)."""

    def forward(
        self,
        boxes: Tensor,
        targets: Tensor,
        weight: Tensor | None = None,
        avg_factor: Tensor | float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """The sum over `avg_factor`, or else the mean. `weight` is (P,), or (P, 5) as anchor heads give it."""
        if weight is not None and weight.ndim == 2:
            weight = weight.mean(1)
        return self.loss_weight * weight_reduce_loss(
            self.per_box(boxes, targets), weight, reduction_override or "mean", avg_factor
        )


@MODELS.register_module()
class ProbIoULoss(_BoxLoss):
    """FCOSR's sqrt(1 - exp(-B) + 0.001), where the Bhattacharyya distance B counts as at least 0.001."""

    def per_box(self, boxes: Tensor, targets: Tensor) -> Tensor:
        hellinger = 1 - probiou(boxes, targets)  # sqrt(1 - exp(-B))
        return (hellinger.square().clamp(min=-math.expm1(-1e-3)) + 1e-3).sqrt()


@MODELS.register_module()
class LogIoULoss(_BoxLoss):
    """-ln IoU, as MMRotate's `RotatedIoULoss`, but on the exact overlap and always in float32."""

    def per_box(self, boxes: Tensor, targets: Tensor) -> Tensor:
        return -rbox_iou(boxes, targets, aligned=True).clamp(min=1e-6).log()
