"""The Mix Structure Block (MS-YOLOv11, section 3.4)."""

import torch
from torch import Tensor, nn

from .conv import batch_norm
from .depthwise import DepthwiseConv


def _mlp(in_channels: int, hidden_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, hidden_channels, 1), nn.GELU(), nn.Conv2d(hidden_channels, out_channels, 1)
    )


class MSPLCK(nn.Module):
    """Multi-scale parallel large convolution kernels (equations 9 to 11).

    The MLP reads x3, as the paper's text says; its equation 11 prints x.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = batch_norm(channels)
        self.pointwise = nn.Conv2d(channels, channels, 1)
        self.dense = nn.Conv2d(channels, channels, 5, padding=2)
        self.dilated = nn.ModuleList(DepthwiseConv(channels, size, dilation=3) for size in (7, 5, 3))
        self.mlp = _mlp(3 * channels, 4 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        x2 = self.dense(self.pointwise(self.norm(x)))
        return x + self.mlp(torch.cat([conv(x2) for conv in self.dilated], 1))


class EPA(nn.Module):
    """Enhanced parallel attention (equations 12 to 21)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = batch_norm(channels)
        self.value = nn.Sequential(nn.Conv2d(channels, channels, 1), nn.Conv2d(channels, channels, 3, padding=1))
        self.value_gate = nn.Conv2d(channels, channels, 1)
        self.pixel_gate = _mlp(channels, max(channels // 8, 1), 1)
        self.channel_gate = _mlp(channels, channels, channels)
        self.mlp = _mlp(3 * channels, 4 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        f_s = self.value(normed) * self.value_gate(normed).sigmoid()
        f_c = normed * self.channel_gate(normed.mean((2, 3), keepdim=True)).sigmoid()
        f_p = normed * self.pixel_gate(normed).sigmoid()
        return x + self.mlp(torch.cat([f_s, f_c, f_p], 1))


class MixStructureBlock(nn.Module):
    """MSPLCK, then EPA."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.msplck = MSPLCK(channels)
        self.epa = EPA(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.epa(self.msplck(x))
