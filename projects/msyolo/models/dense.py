"""The cells of a dense head's levels, as one list."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Grid(NamedTuple):
    """The A anchors of all levels, in the order of `flatten_levels`."""

    points: Tensor  # (A, 2) cell centres in pixels
    strides: Tensor  # (A, 1)
    levels: Tensor  # (L, 4): the first anchor, the stride, and the cells along x and y
    finest: int  # the least stride

    def windows(self, centres: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """The side x side anchors of each level around `centres` (G, 2), as (G, L side side); and which exist."""
        first, strides, sizes = self.levels[..., None].split([1, 1, 2], 1)
        steps = torch.arange(side, device=centres.device)
        cells = (centres[:, None, :, None] / strides - side / 2).round().long() + steps  # (G, L, 2, side)
        nearest = torch.minimum(cells.clamp(min=0), sizes - 1)
        (x, y), (has_x, has_y) = nearest.unbind(2), (nearest == cells).unbind(2)
        anchors = (first[:, 0] + y * sizes[:, 0])[..., None] + x[:, :, None]
        return anchors.flatten(1), (has_y[..., None] & has_x[:, :, None]).flatten(1)


@cache  # a CUDA graph may hold on to a grid, so none is ever dropped
@torch.inference_mode(False)
def anchor_grid(sizes: tuple[tuple[int, int], ...], strides: tuple[int, ...], device: torch.device) -> Grid:
    """For maps of these heights and widths."""
    cells: list[Tensor] = []
    levels = []
    for (height, width), stride in zip(sizes, strides, strict=True):
        levels.append([sum(map(len, cells)), stride, width, height])
        centres = torch.cartesian_prod(*((torch.arange(side) + 0.5) * stride for side in (height, width)))
        cells.append(F.pad(centres.flip(1), (0, 1), value=stride))
    points, steps = torch.cat(cells).to(device).split(2, 1)
    return Grid(points, steps, torch.tensor(levels, device=device), min(strides))


def flatten_levels(maps: Sequence[Tensor]) -> Tensor:
    """One (B, C, H, W) map per level -> (B, A, C), with the A cells in the order of OpenMMLab's priors."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)
