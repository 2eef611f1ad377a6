"""torchvision's fused kernels, which on CUDA take a few launches and never wait. On a CPU ours are faster.

They compute coordinates in the precision of the features, so they are given float32 or wider.
"""

import torch
import torchvision  # noqa: F401 (it registers the operators)
from torch import Tensor

from msyolo.geometry import at_least_float32

# The operators themselves, since the public functions reach a backward kernel only through a second forward pass.
_OPS = torch.ops.torchvision

# Beyond any map. It replaces coordinates that are not finite, which the kernels would turn into indices.
_FAR = -1e6


def fits(maps: Tensor) -> bool:
    """Whether to use these kernels. Their gradients are added up in no fixed order."""
    return maps.is_cuda and not torch.are_deterministic_algorithms_enabled()


def roi_align(features: Tensor, rois: Tensor, size: torch.Size, scale: float, ratio: int, aligned: bool) -> Tensor:
    """Features (B, C, H, W) and rois (K, 5) -> (K, C, *size)."""
    features = at_least_float32(features)
    pooled: Tensor = _OPS.roi_align(features, _finite(rois, features.dtype), scale, *size, ratio, aligned)
    return pooled


def roi_align_backward(
    gradient: Tensor, rois: Tensor, shape: torch.Size, scale: float, ratio: int, aligned: bool
) -> Tensor:
    """The gradient of features of that shape, from the gradient (K, C, h, w) of the bins."""
    gradient = at_least_float32(gradient)
    rois = _finite(rois, gradient.dtype)
    spread: Tensor = _OPS._roi_align_backward(gradient, rois, scale, *gradient.shape[2:], *shape, ratio, aligned)
    return spread


def deform_conv(features: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None, settings: list[int]) -> Tensor:
    """The convolution with no bias. `settings` holds stride, padding and dilation, y first, then both group counts."""
    output: Tensor = _OPS.deform_conv2d(*_operands(features, weight, offset, mask), *settings, mask is not None)
    return output


def deform_conv_backward(
    gradient: Tensor, features: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None, settings: list[int]
) -> tuple[Tensor, ...]:
    """The gradients of the features, the weights, the offsets and the mask."""
    operands = _operands(features, weight, offset, mask)
    return tuple(_OPS._deform_conv2d_backward(_packed(gradient), *operands, *settings, mask is not None)[:4])


def _operands(features: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None) -> list[Tensor]:
    mask = features.new_zeros(len(features), 1) if mask is None else mask
    features, weight, offset, mask = map(_packed, (features, weight, offset, mask))
    return [features, weight, offset.nan_to_num(_FAR, _FAR, _FAR), mask, weight.new_zeros(len(weight))]


def _packed(tensor: Tensor) -> Tensor:
    return at_least_float32(tensor.detach()).contiguous()


def _finite(rois: Tensor, dtype: torch.dtype) -> Tensor:
    image, box = rois.to(dtype).split([1, 4], 1)
    return torch.cat([image, box.where(box.isfinite().all(1, keepdim=True), _FAR)], 1)
