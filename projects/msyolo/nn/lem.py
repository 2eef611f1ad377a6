"""The Low-frequency Enhanced downsampling Module (HWANet)."""

import torch
from torch import Tensor, nn

from .conv import Conv
from .shift import FeatureShift
from .wavelet import WaveletTransform


class LEM(nn.Module):
    """Halve a map with the Haar transform, enhance LL, drop HH, and mix the bands with a 1x1 Conv.

    `keep_hh` is the ablation of the paper's Table 5.
    """

    def __init__(self, in_channels: int, out_channels: int, keep_hh: bool = False) -> None:
        super().__init__()
        self.bands = 4 if keep_hh else 3
        self.transform = WaveletTransform("haar")
        self.shift = FeatureShift(in_channels)
        self.mix = Conv(self.bands * in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        ll, *details = self.transform(x)[: self.bands]
        return self.mix(torch.cat([ll.add(self.shift(ll), alpha=0.2), *details], 1))
