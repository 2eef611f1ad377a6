"""A 3x3 convolution whose weight gradient uses Winograd's F(4, 3) (Lavin and Gray 2016).

With AVX2, oneDNN takes twice as long for that gradient as for the forward pass. Winograd needs a quarter of the
multiplications, which pays for its transforms on wide, large maps. It agrees with oneDNN to about 1e-5.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_HAS_SLOW_KERNEL = torch.backends.cpu.get_cpu_capability() == "AVX2"
_MIN_WEIGHTS, _MIN_PIXELS = 32 * 64 * 9, 24 * 24
_PIXELS_PER_CHUNK = 6000  # its tiles stay in the processor's cache


def _both_axes(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_INPUT = _both_axes(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OUTPUT = _both_axes([[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]])
_FILTER = _both_axes([[6, -4, -4, 1, 1, 0], [0, -4, 4, 2, -2, 0], [0, -4, -4, 4, 4, 24]]) / 24**2


def _transform(x: Tensor, matrix: Tensor, margin: int) -> Tensor:
    """Cut (B, C, H, W) into 4x4 tiles with a margin, and map each by `matrix`; (36, tiles, C)."""
    _, channels, height, width = x.shape
    pixels = F.pad(x.permute(0, 2, 3, 1), (0, 0, margin, margin + -width % 4, margin, margin + -height % 4))
    side = 4 + 2 * margin
    tiles = pixels.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3).reshape(side * side, -1)
    return (matrix @ tiles).view(36, -1, channels)


def weight_gradient(x: Tensor, grad: Tensor) -> Tensor:
    """(out, in, 3, 3), from the input (B, in, H, W) and the output's gradient (B, out, H, W)."""
    total = x.new_zeros(36, grad.shape[1], x.shape[1])
    step = max(_PIXELS_PER_CHUNK // x[0, 0].numel(), 1)
    for inputs, grads in zip(x.split(step), grad.split(step), strict=True):
        total.baddbmm_(_transform(grads, _OUTPUT, 0).mT, _transform(inputs, _INPUT, 1))
    return (_FILTER @ total.flatten(1)).view(3, 3, *total.shape[1:]).permute(2, 3, 0, 1)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight, padding=1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return F.conv_transpose2d(grad, weight, padding=1), weight_gradient(x, grad)


class Conv3x3(nn.Conv2d):
    """A dense 3x3 convolution at stride 1, without bias, that keeps the size."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if (
            _HAS_SLOW_KERNEL
            and self.training
            and self.weight.requires_grad
            and x.is_cpu
            and x.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
            and self.weight.numel() >= _MIN_WEIGHTS
            and x[0, 0].numel() >= _MIN_PIXELS
        ):
            return _Convolution.apply(x, self.weight)
        return super().forward(x)
