"""Depthwise convolution that trains quickly on a CPU.

oneDNN has no fast kernel for a dilated filter on input that is not padded yet, for the weight gradient of a filter
over three wide, or for the input gradient at a stride. Its fallbacks are 10 to 100 times slower, so each of these is
written in terms of the kernels that it has.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

from msyolo.errors import UserError

from .swapping import swap_convolutions

_WIDEST = 3  # of the filters whose weight gradient oneDNN computes quickly


def _pad(x: Tensor, weight: Tensor, dilation: int) -> Tensor:
    return F.pad(x, (dilation * (weight.shape[-1] // 2),) * 4)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, dilation: int) -> Tensor:
    if dilation == 1:
        return F.conv2d(x, weight, bias, stride, weight.shape[-1] // 2, groups=len(weight))
    return F.conv2d(_pad(x, weight, dilation), weight, bias, stride, 0, dilation, len(weight))


def _weight_gradient(x: Tensor, weight: Tensor, grad: Tensor, stride: int, dilation: int) -> Tensor:
    channels, _, size, _ = weight.shape
    if dilation > 1:
        # Each image's channel is correlated with its own output gradient, in steps of the dilation.
        planes = _pad(x, weight, dilation).flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)
        per_image = F.conv2d(planes, grad.flatten(0, 1)[:, None], stride=dilation, groups=planes.shape[1])
        return per_image.reshape(-1, *weight.shape).sum(0, dtype=weight.dtype)
    x, strips = _pad(x.to(grad.dtype), weight, 1), []
    for start in range(0, size, _WIDEST):
        width = min(size - start, _WIDEST)
        seen = x[..., start : x.shape[3] - size + start + width]
        strips.append(conv2d_weight(seen, (channels, 1, size, width), grad, stride, groups=channels))
    return torch.cat(strips, 3)


class _Convolution(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, dilation: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.steps = stride, dilation
        return _convolve(x, weight, bias, stride, dilation)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None, None]:
        (x, weight), (stride, dilation), spread = ctx.saved_tensors, ctx.steps, grad
        if stride > 1:
            spread = torch.zeros_like(x, dtype=grad.dtype)
            spread[..., ::stride, ::stride] = grad
        return (
            _convolve(spread, weight.flip(2, 3), None, 1, dilation),
            _weight_gradient(x, weight, grad, stride, dilation),
            grad.sum((0, 2, 3), dtype=weight.dtype) if ctx.needs_input_grad[2] else None,
            None,
            None,
        )


class DepthwiseConv(nn.Conv2d):
    """One odd-sized filter per channel, zero-padded to keep the size."""

    def __init__(self, channels: int, kernel_size: int, dilation: int = 1, bias: bool = True) -> None:
        if kernel_size % 2 == 0:
            raise UserError(f"kernel_size must be odd, such as 3 or 5, not {kernel_size}")
        padding = dilation * (kernel_size // 2)
        super().__init__(channels, channels, kernel_size, 1, padding, dilation, groups=channels, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        stride, dilation = self.stride[0], self.dilation[0]
        is_slow = dilation > 1 or (self.training and (stride > 1 or self.kernel_size[0] > _WIDEST))
        if not (is_slow and x.is_cpu) or torch.jit.is_tracing():
            return super().forward(x)
        convolve = _Convolution.apply if self.training else _convolve
        return convolve(x, self.weight, self.bias, stride, dilation)


def use_depthwise(model: nn.Module) -> None:
    """Put a `DepthwiseConv` with the same weights in place of every plain, undilated one inside `model`."""

    def fits(conv: nn.Conv2d) -> bool:
        size, stride = conv.kernel_size[0], conv.stride[0]
        shape = conv.kernel_size, conv.stride, conv.padding
        is_square = shape == ((size, size), (stride, stride), (size // 2, size // 2))
        return is_square and size % 2 == 1 and conv.groups == conv.in_channels == conv.out_channels

    swap_convolutions(model, DepthwiseConv, fits)
