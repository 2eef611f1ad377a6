"""The same function in fewer steps, for inference. Every rewrite is exact, borders included."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .conv import Conv
from .csp import Entry
from .mix import MSPLCK
from .wtconv import ScaledConv


@torch.no_grad()
def fold[Module: nn.Module](model: Module, split: bool = True) -> Module:
    """A copy of `model` in evaluation mode, with its BatchNorms and WTConv's scales inside the convolutions.

    `split` saves arithmetic at the price of more calls, which suits a CPU.
    """
    folded = copy.deepcopy(model)
    folded.eval()
    _fold(folded, split)
    return folded.requires_grad_(False)


def _fold(module: Any, split: bool) -> None:
    if isinstance(module, Conv):
        _scale_outputs(module.conv, *_affine(module.bn))
        module.add_module("bn", nn.Identity())
    elif isinstance(module, MSPLCK):
        # A 1x1 convolution pads nothing, so the norm before it folds in too.
        (scale, shift), conv = _affine(module.norm), module.pointwise
        conv.bias = nn.Parameter(conv(shift[:, None, None]).flatten())
        conv.weight.mul_(scale[:, None, None])
        module.add_module("norm", nn.Identity())
    for name, child in module.named_children():
        _fold(child, split)
        if split and isinstance(child, Entry):
            module.add_module(name, _SplitEntry(child))
        elif isinstance(child, ScaledConv):
            _scale_outputs(child.conv, child.scale, torch.zeros_like(child.scale))
            module.add_module(name, child.conv)


class _SplitEntry(nn.Module):
    """A folded `Entry` that joins and splits nothing. A coarse map's share costs a quarter before it is upsampled."""

    def __init__(self, entry: Any) -> None:
        super().__init__()
        self.conv, self.act = entry.conv, entry.act

    def halves(self, x: Tensor, coarse: Tensor | None) -> list[Tensor]:
        first, width, halves = self.conv.in_channels - int(x.shape[1]), self.conv.out_channels // 2, []
        for half in (slice(0, width), slice(width, None)):
            y = F.conv2d(x, self.conv.weight[half, first:], self.conv.bias[half])
            if coarse is not None:
                y = y + F.interpolate(F.conv2d(coarse, self.conv.weight[half, :first]), x.shape[-2:], mode="nearest")
            halves.append(self.act(y))
        return halves


def _affine(norm: Any) -> tuple[Tensor, Tensor]:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return scale, norm.bias - norm.running_mean * scale


def _scale_outputs(conv: nn.Conv2d, scale: Tensor, shift: Tensor) -> None:
    conv.weight.mul_(scale[:, None, None, None])
    conv.bias = nn.Parameter(shift if conv.bias is None else conv.bias * scale + shift)
