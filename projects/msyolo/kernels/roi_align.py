"""The kernels behind ``mmcv.ops.RoIAlign``. Both write into a tensor that mmcv has allocated."""

import torch
import torchvision
from torch import Tensor

from msyolo.errors import UserError

AVERAGE_POOLING = 1


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Pool (B, C, H, W) features over (K, 5) rois, each (image, x1, y1, x2, y2), into ``output`` (K, C, h, w)."""
    if pool_mode != AVERAGE_POOLING:
        raise UserError(
            "The mmcv kernel 'roi_align_forward' is supplied only for pool_mode='avg'. "
            "Use that, or install a compiled build of onedl-mmcv for pool_mode='max'."
        )
    dtype = _working_dtype(features)
    size = (aligned_height, aligned_width)
    output.copy_(
        torchvision.ops.roi_align(features.to(dtype), rois.to(dtype), size, spatial_scale, sampling_ratio, aligned)
    )


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_features: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Spread ``grad_output`` (K, C, h, w) back over ``grad_features`` (B, C, H, W)."""
    dtype = _working_dtype(grad_output)
    # torchvision's public function would run the forward pass again to reach this operator.
    grad_features.copy_(
        torch.ops.torchvision._roi_align_backward(
            grad_output.to(dtype),
            rois.to(dtype),
            spatial_scale,
            aligned_height,
            aligned_width,
            *grad_features.shape,
            sampling_ratio,
            aligned,
        )
    )


def _working_dtype(values: Tensor) -> torch.dtype:
    """Return float32 or wider, since half precision cannot hold pixel coordinates."""
    return torch.promote_types(values.dtype, torch.float32)
