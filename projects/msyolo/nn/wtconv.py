"""WTConv (MS-YOLOv11, section 3.3)."""

import torch
from torch import Tensor, nn

from msyolo.errors import UserError

from .depthwise import DepthwiseConv
from .wavelet import WaveletTransform


class ScaledConv(nn.Module):
    """A depthwise convolution times a learned scale per channel."""

    def __init__(self, channels: int, kernel_size: int, bias: bool, scale: float) -> None:
        super().__init__()
        self.conv = DepthwiseConv(channels, kernel_size, bias=bias)
        self.scale = nn.Parameter(torch.full((channels,), scale))

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x)
        return y * self.scale.to(y.dtype)[:, None, None]


class WTConv(nn.Module):
    """A depthwise convolution of the input, plus one of each wavelet level (equations 6 to 8).

    A level's convolution sees 4C channels: all of LL, then LH, HL and HH.
    """

    def __init__(self, channels: int, kernel_size: int = 5, levels: int = 1, basis: str = "haar") -> None:
        super().__init__()
        if levels < 1:
            raise UserError(f"levels must be 1 or more, not {levels}")
        self.transform = WaveletTransform(basis)
        self.base = ScaledConv(channels, kernel_size, bias=True, scale=1.0)
        self.levels = nn.ModuleList(ScaledConv(4 * channels, kernel_size, bias=False, scale=0.1) for _ in range(levels))

    def forward(self, x: Tensor) -> Tensor:
        pyramid = self.transform.decompose(x, len(self.levels))
        filtered = [conv(torch.cat(bands, 1)).chunk(4, 1) for conv, bands in zip(self.levels, pyramid, strict=True)]
        return self.base(x) + self.transform.reconstruct(filtered, x.shape[-2:])
