"""The Spatial Information Interaction Module (HWANet)."""

import torch
from torch import Tensor, nn

from .conv import Conv
from .csp import C2f
from .gsconv import GSBottleneck
from .hfdsa import HFDSA
from .shift import FeatureShift


class SIIM(nn.Module):
    """Global attention and shifted local features, exchanged between four channel groups.

    Args:
        channels: The width of the input and the output.
        attention: False puts a 3x3 Conv in place of HFDSA (the paper's Table 4).
        decay, haar: See `HFDSA`.
    """

    def __init__(self, channels: int, attention: bool = True, decay: bool = True, haar: bool = True) -> None:
        super().__init__()
        half = channels // 2
        self.widen = Conv(channels, 2 * channels, 3)
        self.attention = HFDSA(half, decay, haar) if attention else Conv(half, half, 3)
        self.gb = GSBottleneck(half)
        self.shift = FeatureShift(channels)
        self.first_mix = Conv(channels, channels)
        self.second_mix = Conv(channels, channels)
        self.a = nn.Parameter(torch.ones(()))
        self.b = nn.Parameter(torch.ones(()))
        self.merge = Conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        e12, i5 = self.widen(x).chunk(2, 1)
        e1, e2 = e12.chunk(2, 1)
        e5 = self.attention(e1)
        i3 = torch.cat([e5, self.gb(e2 * e5)], 1)
        i4 = i3 + self.first_mix(self.shift(e12))
        i6 = self.a * self.second_mix(self.shift(i5 + i4)) + self.b * i5
        return self.merge(torch.cat([i6, i4], 1))


class C2SIIM(C2f):
    """A C2f whose units are SIIMs, with no shortcut. `switches` go to each `SIIM`."""

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1, **switches: bool) -> None:
        super().__init__(in_channels, out_channels, lambda channels: SIIM(channels, **switches), depth)
