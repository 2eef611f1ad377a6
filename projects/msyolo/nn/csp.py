"""The cross-stage blocks of YOLOv8 and YOLO11. Each takes its inner unit as an argument."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .conv import Conv

Unit = Callable[[int], nn.Module]
"""Builds a module that keeps the given number of channels."""


class Bottleneck(nn.Module):
    """Two 3x3 Convs and a shortcut. `second` builds another layer in place of the second Conv."""

    def __init__(
        self, channels: int, expansion: float = 1.0, shortcut: bool = True, second: Unit | None = None
    ) -> None:
        super().__init__()
        hidden = int(channels * expansion)
        self.first = Conv(channels, hidden, 3)
        self.second = second(hidden) if second else Conv(hidden, channels, 3)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x))
        return x + y if self.shortcut else y


class C3k(nn.Module):
    """Two units on half the width, beside a bypass."""

    def __init__(self, channels: int, unit: Unit = Bottleneck) -> None:
        super().__init__()
        half = channels // 2
        self.enter = Conv(channels, half)
        self.bypass = Conv(channels, half)
        self.merge = Conv(2 * half, channels)
        self.units = nn.Sequential(unit(half), unit(half))

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.units(self.enter(x)), self.bypass(x)], 1))


def join_coarse(x: Tensor, coarse: Tensor | None) -> Tensor:
    """A `coarse` map is upsampled to the size of `x`, and its channels go first."""
    return x if coarse is None else torch.cat([F.interpolate(coarse, x.shape[-2:], mode="nearest"), x], 1)


class Entry(Conv):
    """The 1x1 Conv that opens a C2f."""

    def halves(self, x: Tensor, coarse: Tensor | None) -> list[Tensor]:
        return list(self(join_coarse(x, coarse)).chunk(2, 1))


class C2f(nn.Module):
    """Split in two, run a chain of units on one half, and merge every step. YOLO11 calls this block C3k2."""

    def __init__(self, in_channels: int, out_channels: int, unit: Unit, depth: int = 1, expansion: float = 0.5) -> None:
        super().__init__()
        hidden = int(out_channels * expansion)
        self.enter = Entry(in_channels, 2 * hidden)
        self.merge = Conv((2 + depth) * hidden, out_channels)
        self.units = nn.ModuleList(unit(hidden) for _ in range(depth))

    def forward(self, x: Tensor, coarse: Tensor | None = None) -> Tensor:
        """It takes in a `coarse` map as `join_coarse` does."""
        steps = self.enter.halves(x, coarse)
        for unit in self.units:
            steps.append(unit(steps[-1]))
        return self.merge(torch.cat(steps, 1))
