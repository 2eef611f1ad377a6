"""HFDSA, HWANet's self-attention on the Haar low-frequency band."""

import torch.nn.functional as F
from torch import Tensor, nn

from .conv import Conv
from .decay_attention import DecayAttention
from .depthwise import DepthwiseConv
from .wavelet import WaveletTransform


def _linear(channels: int, gain: float) -> nn.Linear:
    layer = nn.Linear(channels, channels)
    nn.init.xavier_normal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class HFDSA(nn.Module):
    """Every channel is a head of width 1. Head m's weights decay by 1 - 2^(-1 - 2m) per step of Manhattan distance.

    Args:
        channels: The width of the input and the output.
        decay: False removes the distance decay (the paper's Table 6).
        haar: False attends over the full map (Table 7).
    """

    def __init__(self, channels: int, decay: bool = True, haar: bool = True) -> None:
        super().__init__()
        self.transform = WaveletTransform("haar") if haar else None
        self.norm = nn.LayerNorm(channels, eps=1e-6)
        self.query, self.key, self.value = (_linear(channels, 2**-2.5) for _ in range(3))
        self.local = DepthwiseConv(channels, 5)
        self.project = _linear(channels, 1.0)
        self.smooth = Conv(channels, channels, 3, activation=nn.ReLU)
        self.attend = DecayAttention(channels, decay)

    def forward(self, x: Tensor) -> Tensor:
        low = x if self.transform is None else self.transform(x)[0]
        pixels = self.norm(low.permute(0, 2, 3, 1))
        q, k, v = (layer(pixels).permute(0, 3, 1, 2) for layer in (self.query, self.key, self.value))
        y = self.local(v) + self.attend(q, k, v)
        y = self.project(y.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return self.smooth(F.interpolate(y, x.shape[-2:], mode="bilinear"))
