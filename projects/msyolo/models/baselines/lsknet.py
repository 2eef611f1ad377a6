"""LSKNet (Li et al. 2023): a backbone that chooses, at each place, between two receptive fields."""

from collections.abc import Sequence
from typing import Any

import torch
from mmcv.cnn.bricks import DropPath, LayerScale
from torch import Tensor, nn
from torchvision.models.convnext import LayerNorm2d

from msyolo.errors import UserError
from msyolo.models.backbones import Backbone
from msyolo.nn.depthwise import DepthwiseConv
from msyolo.registry import MODELS


class LargeSelectiveKernel(nn.Module):
    """Gate a map (B, C, H, W) by a spatial blend of its 5 px and its 23 px context."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = DepthwiseConv(channels, 5)
        self.far = DepthwiseConv(channels, 7, dilation=3)
        self.reduce_near = nn.Conv2d(channels, channels // 2, 1)
        self.reduce_far = nn.Conv2d(channels, channels // 2, 1)
        self.select = nn.Conv2d(2, 2, 7, padding=3)
        self.expand = nn.Conv2d(channels // 2, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        near = self.near(x)
        near, far = self.reduce_near(near), self.reduce_far(self.far(near))
        both = torch.cat([near, far], 1)
        weights = self.select(torch.stack([both.mean(1), both.amax(1)], 1)).sigmoid()
        return x * self.expand(near * weights[:, :1] + far * weights[:, 1:])


class LSKBlock(nn.Module):
    """Two residual branches, attention and then an MLP, on (B, C, H, W)."""

    def __init__(self, channels: int, mlp_ratio: int, dropout: float, drop_path: float) -> None:
        super().__init__()
        hidden = channels * mlp_ratio
        self.norm = nn.BatchNorm2d(channels)
        self.attention = nn.Sequential(
            nn.Conv2d(channels, channels, 1),
            nn.GELU(),
            LargeSelectiveKernel(channels),
            nn.Conv2d(channels, channels, 1),
        )
        self.mlp = nn.Sequential(
            nn.BatchNorm2d(channels),
            nn.Conv2d(channels, hidden, 1),
            DepthwiseConv(hidden, 3),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Conv2d(hidden, channels, 1),
            nn.Dropout(dropout),
        )
        self.attention_scale = LayerScale(channels, data_format="channels_first", scale=0.01)
        self.mlp_scale = LayerScale(channels, data_format="channels_first", scale=0.01)
        self.drop_path = DropPath(drop_path)

    def forward(self, x: Tensor) -> Tensor:
        normal = self.norm(x)
        x = x + self.drop_path(self.attention_scale(self.attention(normal) + normal))
        return x + self.drop_path(self.mlp_scale(self.mlp(x)))


def _entry(before: int, width: int, kernel_size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, width, kernel_size, stride, kernel_size // 2), nn.BatchNorm2d(width))


@MODELS.register_module()
class LSKNet(Backbone):
    """Four stages at strides 4 to 32. The defaults are LSKNet-S.

    Args:
        widths, depths, mlp_ratios: Each stage's channels, blocks and MLP expansion.
        in_channels: Image bands.
        dropout: In every MLP.
        drop_path: The last block's stochastic depth, which rises linearly from 0 at the first.
        out_indices: The stages to return.
        **kwargs: `frozen_stages`, `norm_eval` and `init_cfg`. The stem is the first stage's strided convolution.
    """

    def __init__(
        self,
        widths: Sequence[int] = (64, 128, 320, 512),
        depths: Sequence[int] = (2, 2, 4, 2),
        mlp_ratios: Sequence[int] = (8, 8, 4, 4),
        in_channels: int = 3,
        dropout: float = 0.1,
        drop_path: float = 0.1,
        out_indices: Sequence[int] = (0, 1, 2, 3),
        **kwargs: Any,
    ) -> None:
        if not len(widths) == len(depths) == len(mlp_ratios) == 4:
            raise UserError(f"LSKNet takes four widths, depths and mlp_ratios, not {widths}, {depths} and {mlp_ratios}")
        rates = iter(torch.linspace(0, drop_path, sum(depths), device="cpu").tolist())
        stages = []
        for index, (width, depth, ratio) in enumerate(zip(widths, depths, mlp_ratios, strict=True)):
            entry = [_entry(widths[index - 1], width, 3, stride=2)] if index else []
            blocks = [LSKBlock(width, ratio, dropout, next(rates)) for _ in range(depth)]
            stages.append(nn.Sequential(*entry, *blocks, LayerNorm2d(width, eps=1e-6)))
        super().__init__(_entry(in_channels, widths[0], 7, stride=4), stages, widths, out_indices, **kwargs)
