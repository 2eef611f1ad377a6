"""GSConv and its bottleneck, GB, as HWANet uses them."""

import torch
from torch import Tensor, nn

from .conv import Conv


class GSConv(nn.Module):
    """A Conv to half the width beside a depthwise 5x5 Conv of it, reordered to even channels, then odd."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int = 1, activation: type[nn.Module] = nn.SiLU
    ) -> None:
        super().__init__()
        half = out_channels // 2
        self.dense = Conv(in_channels, half, kernel_size, activation=activation)
        self.depthwise = Conv(half, half, 5, depthwise=True, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        y = self.dense(x)
        pixels = torch.cat([y, self.depthwise(y)], 1).permute(0, 2, 3, 1)
        return pixels.unflatten(3, (-1, 2)).transpose(3, 4).flatten(3).permute(0, 3, 1, 2)


class GSBottleneck(nn.Module):
    """Two GSConvs, plus a 1x1 Conv shortcut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = GSConv(channels, channels // 2)
        self.expand = GSConv(channels // 2, channels, 3, activation=nn.Identity)
        self.shortcut = Conv(channels, channels, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return self.expand(self.reduce(x)) + self.shortcut(x)
