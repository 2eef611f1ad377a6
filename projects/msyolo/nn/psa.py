"""C2PSA, the self-attention block on YOLO11's coarsest map."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .conv import Conv


class _AttentionUnit(nn.Module):
    """Residual attention with heads 64 wide and keys 32 wide, then a residual MLP."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = channels // 64
        self.qkv = Conv(channels, 2 * channels, activation=nn.Identity)
        self.project = Conv(channels, channels, activation=nn.Identity)
        self.position = Conv(channels, channels, 3, depthwise=True, activation=nn.Identity)
        self.mlp = nn.Sequential(Conv(channels, 2 * channels), Conv(2 * channels, channels, activation=nn.Identity))

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        tokens = self.qkv(x).permute(0, 2, 3, 1).reshape(batch, height * width, self.heads, 128).transpose(1, 2)
        q, k, v = tokens.split([32, 32, 64], 3)
        attended = F.scaled_dot_product_attention(q, k, v)
        attended, v = (
            t.transpose(1, 2).reshape(batch, height, width, channels).permute(0, 3, 1, 2) for t in (attended, v)
        )
        x = x + self.project(attended + self.position(v))
        return x + self.mlp(x)


class C2PSA(nn.Module):
    """Attention units on half the width, beside a bypass."""

    def __init__(self, channels: int, depth: int = 1) -> None:
        super().__init__()
        self.enter = Conv(channels, channels)
        self.merge = Conv(channels, channels)
        self.units = nn.Sequential(*(_AttentionUnit(channels // 2) for _ in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        bypass, y = self.enter(x).chunk(2, 1)
        return self.merge(torch.cat([bypass, self.units(y)], 1))
