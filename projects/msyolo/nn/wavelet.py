"""The 2-D discrete wavelet transform and its inverse (MS-YOLOv11, Algorithm 1 and equations 1 to 4)."""

from collections.abc import Sequence

import pywt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msyolo.errors import UserError

BASES = ("haar", "db4", "db8", "sym4", "sym8", "bior1.3", "bior2.4")
"""The bases of MS-YOLOv11's Table 5."""

Bands = tuple[Tensor, ...]
"""LL, LH, HL and HH, each (B, C, ceil(H / 2), ceil(W / 2)). LH is high-pass along x, HL along y."""


def _filter_bank(low: Sequence[float], high: Sequence[float]) -> Tensor:
    """The four separable 2-D filters, (4, taps, taps)."""
    taps = torch.tensor([low, high], dtype=torch.float64)
    return torch.einsum("ay,bx->abyx", taps, taps).flatten(0, 1).float()


def _haar(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Bands:
    """Equation 1 on the 2x2 block [[a, b], [c, d]]. The map is its own inverse."""
    top_sum, top_difference, bottom_sum, bottom_difference = (a + b) / 2, (a - b) / 2, (c + d) / 2, (c - d) / 2
    return (
        top_sum + bottom_sum,
        top_difference + bottom_difference,
        top_sum - bottom_sum,
        top_difference - bottom_difference,
    )


class WaveletTransform(nn.Module):
    """A wavelet transform of each channel, with fixed filters that stay out of checkpoints.

    An odd height or width is zero-padded at the bottom or right. Longer filters see zeros beyond the borders, so
    they equal PyWavelets' ``periodization`` mode, and invert exactly, only away from the borders. Haar always does.
    """

    analysis: Tensor
    synthesis: Tensor

    def __init__(self, basis: str = "haar") -> None:
        super().__init__()
        self.basis = basis.lower()
        if self.basis not in BASES:
            raise UserError(f"unknown wavelet basis {basis!r}; choose one of {', '.join(BASES)}")
        wavelet = pywt.Wavelet(self.basis)
        self.padding = wavelet.dec_len // 2 - 1
        # conv2d correlates, so the analysis taps are reversed.
        self.register_buffer("analysis", _filter_bank(wavelet.dec_lo[::-1], wavelet.dec_hi[::-1]), persistent=False)
        self.register_buffer("synthesis", _filter_bank(wavelet.rec_lo, wavelet.rec_hi), persistent=False)

    def _adds(self) -> bool:
        """Haar is quickest as additions in PyTorch, and as convolutions in the runtimes that take a traced graph."""
        return self.basis == "haar" and not torch.jit.is_tracing()

    def _multiplied(self, corners: Tensor) -> Tensor:
        """`_haar` on (4, ...) as one product, where a launch costs more than arithmetic."""
        return (self.analysis.flatten(1).to(corners.dtype) @ corners.flatten(1)).view_as(corners)

    def forward(self, x: Tensor) -> Bands:
        """One level of the transform."""
        channels, height, width = map(int, x.shape[1:])  # plain numbers, also under tracing
        if torch.jit.is_tracing():
            x = F.pad(x, (0, 1, 0, 1))  # the stride skips this on an even side, so one graph serves every size
        elif height % 2 or width % 2:
            x = F.pad(x, (0, width % 2, 0, height % 2))
        if self._adds():
            blocks = x.permute(0, 2, 3, 1).reshape(-1, (height + 1) // 2, 2, (width + 1) // 2, 2, channels)
            if not x.is_cpu:
                return self._multiplied(blocks.permute(2, 4, 0, 1, 3, 5).flatten(0, 1)).permute(0, 1, 4, 2, 3).unbind()
            corners = [corner for row in blocks.unbind(2) for corner in row.unbind(3)]
            return tuple(band.permute(0, 3, 1, 2) for band in _haar(*corners))
        filters = self.analysis.to(x.dtype)[:, None, None].repeat(1, channels, 1, 1, 1)
        return tuple(F.conv2d(x, taps, stride=2, padding=self.padding, groups=channels) for taps in filters.unbind())

    def inverse(self, bands: Bands, size: Sequence[int]) -> Tensor:
        """Undo one level, and crop to the (height, width) that the level's input had."""
        channels, height, width = map(int, bands[0].shape[1:])
        if self._adds():
            planes = [band.permute(0, 2, 3, 1) for band in bands]
            if planes[0].is_cpu:
                a, b, c, d = _haar(*planes)
                blocks = torch.stack([torch.stack([a, b], 3), torch.stack([c, d], 3)], 2)
            else:
                blocks = self._multiplied(torch.stack(planes)).unflatten(0, (2, 2)).permute(2, 3, 0, 4, 1, 5)
            x = blocks.reshape(-1, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)
        else:
            filters = self.synthesis.to(bands[0].dtype)[:, None, None].repeat(1, channels, 1, 1, 1)
            parts = [
                F.conv_transpose2d(band, taps, stride=2, padding=self.padding, groups=channels)
                for band, taps in zip(bands, filters.unbind(), strict=True)
            ]
            x = parts[0] + parts[1] + parts[2] + parts[3]
        return x[..., : size[0], : size[1]]

    def decompose(self, x: Tensor, levels: int) -> list[Bands]:
        """Equation 4: each level transforms the LL band of the one before. The finest level comes first."""
        pyramid = []
        for _ in range(levels):
            pyramid.append(self(x))
            x = pyramid[-1][0]
        return pyramid

    def reconstruct(self, pyramid: Sequence[Bands], size: Sequence[int]) -> Tensor:
        """Equation 8: undo each level, with its own LL band added to what the deeper levels give."""
        sizes = [size, *(bands[0].shape[-2:] for bands in pyramid[:-1])]
        x = self.inverse(pyramid[-1], sizes[-1])
        for (ll, *details), level_size in zip(pyramid[-2::-1], sizes[-2::-1], strict=True):
            x = self.inverse((ll + x, *details), level_size)
        return x
