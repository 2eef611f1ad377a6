"""Feature Shift (HWANet)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msyolo.errors import UserError

MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
"""How far each channel group moves, as (down, right)."""


class FeatureShift(nn.Module):
    """Move each of eight equal channel groups one pixel toward a different neighbour. Zeros fill the gap."""

    taps: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        if channels % len(MOVES):
            raise UserError(f"Feature Shift needs a multiple of {len(MOVES)} channels, not {channels}")
        # One depthwise convolution is quicker than eight strided copies of channels-last data.
        taps = torch.zeros(len(MOVES), 1, 3, 3)
        for group, (down, right) in enumerate(MOVES):
            taps[group, 0, 1 - down, 1 - right] = 1
        self.register_buffer("taps", taps.repeat_interleave(channels // len(MOVES), 0), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.taps, padding=1, groups=len(self.taps))
