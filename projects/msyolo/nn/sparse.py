"""A head's towers at chosen cells only. Few cells hold an object, and the rest need no box."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_BORDER = (1, 1, 1, 1)


def towers_at(towers: Sequence[Any], x: Tensor, wanted: Tensor) -> list[Tensor]:
    """What each tower gives on `x` (B, C, H, W) at the N cells of the mask `wanted` (B, H, W), as (N, outputs).

    A tower is two folded 3x3 Convs and a 1x1 convolution. No cell is computed twice, so the arithmetic never exceeds
    that of the whole map.
    """
    needed = F.max_pool2d(wanted[:, None].float(), 3, stride=1, padding=1)[:, 0] > 0
    pixels = F.pad(x, _BORDER).permute(0, 2, 3, 1).flatten(0, 2)
    patches = pixels[_windows(needed)].flatten(1)
    rows = F.pad(ranks(needed), _BORDER).flatten()[_windows(wanted)]
    outputs = []
    for first, second, last in towers:
        hidden = spread(first.act(_convolve(first.conv, patches)), rows).flatten(1)
        outputs.append(_convolve(last, second.act(_convolve(second.conv, hidden))))
    return outputs


def ranks(mask: Tensor) -> Tensor:
    """The true cells numbered from 1, and 0 at the others."""
    ones = mask.long()
    return ones.flatten().cumsum(0).view_as(ones) * ones


def spread(values: Tensor, numbers: Tensor) -> Tensor:
    """The rows of `values` (N, C) that `numbers` (...) from `ranks` name, and zeros for 0; (..., C)."""
    return torch.cat([values.new_zeros(1, int(values.shape[1])), values])[numbers]


def _windows(mask: Tensor) -> Tensor:
    """The 3x3 window around each true cell, as (N, 9) indices into the flattened map with a border of one cell."""
    steps = torch.tensor([-1, 0, 1], device=mask.device)
    offsets = (steps[:, None] * (mask.shape[2] + 2) + steps).flatten()
    return F.pad(mask.long(), _BORDER).flatten().nonzero() + offsets


def _convolve(conv: Any, patches: Tensor) -> Tensor:
    return F.linear(patches, conv.weight.permute(0, 2, 3, 1).flatten(1), conv.bias)
