"""Depthwise convolution, with a quick path for dilated filters on a CPU.

oneDNN has a fast dilated kernel only for the forward pass on input that is already padded. Its fallback is 15 to 70
times slower for the Mix Structure Block's 7x7 filters, so both gradients are written as such forward passes too.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msyolo.errors import UserError


def _pad(x: Tensor, weight: Tensor, dilation: int) -> Tensor:
    return F.pad(x, (dilation * (weight.shape[-1] // 2),) * 4)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    return F.conv2d(_pad(x, weight, dilation), weight, bias, dilation=dilation, groups=len(weight))


class _Dilated(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.dilation = dilation
        return _convolve(x, weight, bias, dilation)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        x, weight = ctx.saved_tensors
        # Each image's channel is correlated with its own output gradient, in steps of the dilation.
        planes = _pad(x, weight, ctx.dilation).flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)
        per_image = F.conv2d(planes, grad.flatten(0, 1)[:, None], stride=ctx.dilation, groups=planes.shape[1])
        return (
            _convolve(grad, weight.flip(2, 3), None, ctx.dilation),
            per_image.reshape(-1, *weight.shape).sum(0, dtype=weight.dtype),
            grad.sum((0, 2, 3), dtype=weight.dtype) if ctx.needs_input_grad[2] else None,
            None,
        )


class DepthwiseConv(nn.Conv2d):
    """One odd-sized filter per channel, at stride 1, zero-padded to keep the size."""

    def __init__(self, channels: int, kernel_size: int, dilation: int = 1, bias: bool = True) -> None:
        if kernel_size % 2 == 0:
            raise UserError(f"kernel_size must be odd, such as 3 or 5, not {kernel_size}")
        padding = dilation * (kernel_size // 2)
        super().__init__(channels, channels, kernel_size, 1, padding, dilation, groups=channels, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.dilation[0] == 1 or x.device.type != "cpu" or torch.jit.is_tracing():
            return super().forward(x)
        convolve = _Dilated.apply if self.training else _convolve
        return convolve(x, self.weight, self.bias, self.dilation[0])
