"""A 3x3 convolution that trains by Winograd's F(4, 3) (Lavin and Gray 2016).

Winograd needs a quarter of the multiplications, which pays for its transforms on wide, large maps. It pays soonest for
the weight gradient, which with AVX2 takes oneDNN twice as long as the forward pass. The two agree to about 1e-5.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .swapping import swap_convolutions

_HAS_SLOW_KERNEL = torch.backends.cpu.get_cpu_capability() == "AVX2"
# The fewest weights, and pixels in a map, at which it pays.
_FOR_WEIGHT_GRADIENT, _FOR_CONVOLUTION = (32 * 64 * 9, 24 * 24), (256 * 256 * 9, 32 * 32)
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


def _pays(x: Tensor, weight: Tensor, least: tuple[int, int]) -> bool:
    return weight.numel() >= least[0] and x.shape[-2:].numel() >= least[1]


def _chunks(*maps: Tensor) -> Iterator[tuple[Tensor, ...]]:
    step = max(_PIXELS_PER_CHUNK // maps[0].shape[-2:].numel(), 1)
    return zip(*(each.split(step) for each in maps), strict=True)


def _convolve(x: Tensor, weight: Tensor) -> Tensor:
    if not _pays(x, weight, _FOR_CONVOLUTION):
        return F.conv2d(x, weight, padding=1)
    batch, channels, height, width = x.shape
    filters = (_FILTER.T @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(36, channels, -1)
    y = torch.empty(batch, len(weight), height, width, memory_format=torch.channels_last)
    for inputs, outputs in _chunks(x, y):
        tiles = _OUTPUT.T @ (_transform(inputs, _INPUT, 1) @ filters).flatten(1)
        grid = tiles.view(4, 4, len(inputs), -(-height // 4), -(-width // 4), -1).permute(2, 3, 0, 4, 1, 5)
        outputs.copy_(grid.flatten(3, 4).flatten(1, 2)[:, :height, :width].permute(0, 3, 1, 2))
    return y


def _weight_gradient(x: Tensor, grad: Tensor) -> Tensor:
    """(out, in, 3, 3), from the input (B, in, H, W) and the output's gradient (B, out, H, W)."""
    total = x.new_zeros(36, grad.shape[1], x.shape[1])
    for inputs, grads in _chunks(x, grad):
        total.baddbmm_(_transform(grads, _OUTPUT, 0).mT, _transform(inputs, _INPUT, 1))
    return (_FILTER @ total.flatten(1)).view(3, 3, *total.shape[1:]).permute(2, 3, 0, 1)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _convolve(x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return _convolve(grad, weight.transpose(0, 1).flip(2, 3)), _weight_gradient(x, grad)


class Conv3x3(nn.Conv2d):
    """A dense 3x3 convolution at stride 1 that keeps the size. `use_winograd` makes them."""

    def forward(self, x: Tensor) -> Tensor:
        if (
            _HAS_SLOW_KERNEL
            and self.training
            and self.weight.requires_grad
            and x.is_cpu
            and x.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
            and x.ndim == 4
            and len(x) > 0
            and _pays(x, self.weight, _FOR_WEIGHT_GRADIENT)
        ):
            y = _Convolution.apply(x, self.weight)
            return y if self.bias is None else y.add_(self.bias[:, None, None])
        return super().forward(x)


def use_winograd(model: nn.Module) -> None:
    """Put a `Conv3x3` with the same weights in place of every plain convolution inside `model` that has its shape."""
    shape = (3, 3), (1, 1), (1, 1), 1
    swap_convolutions(model, Conv3x3, lambda conv: (conv.kernel_size, conv.stride, conv.padding, conv.groups) == shape)
