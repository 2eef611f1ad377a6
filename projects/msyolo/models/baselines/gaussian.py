"""MMRotate's Gaussian losses, for a head that can predict a box with no width."""

from typing import Any

import torch
from mmrotate.models import losses
from torch import Tensor

from msyolo.registry import MODELS

_THINNEST = 0.01  # of the longer side. Near 3e-4, float32 rounds the covariance's determinant to 0 or below.


@MODELS.register_module(name="GDLoss_v1")
class GaussianLoss(losses.GDLoss_v1):
    """FCOS with `norm_on_bbox` clamps distances at 0, and the KL divergence of such a flat box is not a number."""

    def forward(self, pred: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """`pred` is (N, 5), as x, y, w, h and angle."""
        centres, sides, angles = pred.split([2, 2, 1], -1)
        least = _THINNEST * sides.detach().amax(-1, keepdim=True).clamp(min=1)
        return super().forward(torch.cat([centres, sides.maximum(least), angles], -1), *args, **kwargs)
