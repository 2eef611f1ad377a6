"""Bilinear sampling as a sparse matrix, on which RoIAlign and deformable convolution rest.

A feature map is held as a table with one row of channels per pixel. Each sample is a weighted sum of four rows, which
``embedding_bag`` computes with whole rows in vector registers. Its transpose, for the gradient, is the same operator.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from msyolo.geometry import at_least_float32


def to_table(maps: Tensor) -> Tensor:
    """(B, C, H, W) -> (B * H * W, C), in float32 or wider."""
    return at_least_float32(maps.detach().permute(0, 2, 3, 1).flatten(0, 2)).contiguous()


def from_table(table: Tensor, maps: Tensor) -> None:
    """Write a table back into ``maps`` (B, C, H, W)."""
    maps = maps.permute(0, 2, 3, 1)
    maps.copy_(table.view(maps.shape))


def bilinear(image: Tensor, y: Tensor, x: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Table rows and weights, both (..., 4), of the points (y, x) in the given images. Beyond the map lie zeros."""
    top, bottom, top_weight, bottom_weight = _neighbours(y, height)
    left, right, left_weight, right_weight = _neighbours(x, width)
    top, bottom = (image * height + top) * width, (image * height + bottom) * width
    rows = [top + left, top + right, bottom + left, bottom + right]
    weights = [a * b for a in (top_weight, bottom_weight) for b in (left_weight, right_weight)]
    return torch.stack(rows, -1), torch.stack(weights, -1)


def bilinear_to_border(
    image: Tensor, y: Tensor, x: Tensor, height: int, width: int, scale: Tensor | float = 1
) -> tuple[Tensor, Tensor]:
    """As `bilinear`, with weights times `scale`. The border pixels reach one pixel further out, as in RoIAlign."""
    rows, weights = bilinear(image, y.clamp(0, height - 1), x.clamp(0, width - 1), height, width)
    return rows, weights * (scale * ((y >= -1) & (y <= height) & (x >= -1) & (x <= width)))[..., None]


def _neighbours(position: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The pixels before and after each position on one axis, and their weights."""
    position = position.nan_to_num(-2).clamp(-2, size)
    floor = position.detach().floor()
    fraction, before = position - floor, floor.int()
    after = before + 1
    first, second = before.clamp(0, size - 1), after.clamp(0, size - 1)
    return first, second, (1 - fraction) * (first == before), fraction * (second == after)


@dataclass(frozen=True)
class Sums:
    """Weighted sums of a table's rows. Sum i has the next ``lengths[i]`` terms."""

    rows: Tensor  # (T,), int32
    weights: Tensor  # (T,)
    lengths: Tensor  # (S,)

    def gather(self, table: Tensor) -> Tensor:
        """(R, C) -> (S, C). Differentiable in the weights."""
        starts = (self.lengths.cumsum(0) - self.lengths).int()
        return F.embedding_bag(self.rows, table, starts, mode="sum", per_sample_weights=self.weights)

    def spread(self, gradient: Tensor, grad_table: Tensor) -> None:
        """Add the transpose of ``gather``, applied to ``gradient`` (S, C), to ``grad_table`` (R, C)."""
        rows, order = self.rows.sort(stable=True)
        if rows.is_cpu:
            touched, lengths = rows.unique_consecutive(return_counts=True)
        else:  # a GPU adds to every row sooner than it tells the host how many are touched
            bounds = torch.arange(len(grad_table) + 1, dtype=rows.dtype, device=rows.device)
            touched, lengths = bounds[:-1], torch.searchsorted(rows, bounds).diff()
        sums = torch.repeat_interleave(self.lengths.int(), output_size=len(rows))
        transpose = Sums(sums.index_select(0, order), self.weights.detach().index_select(0, order), lengths)
        grad_table.index_add_(0, touched.long(), transpose.gather(gradient))
