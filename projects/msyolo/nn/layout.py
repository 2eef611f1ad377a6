"""How a model's weights lie in memory, and in what precision it computes."""

from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .swapping import swap_convolutions


class _NarrowShortcut(nn.Conv2d):
    """A strided 1x1 convolution of under 8 channels. On AVX2, oneDNN's gradient of it writes out of bounds."""

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x[..., :: self.stride[0], :: self.stride[1]], self.weight, self.bias, groups=self.groups)


def _is_narrow_shortcut(conv: nn.Conv2d) -> bool:
    return (conv.kernel_size, conv.padding) == ((1, 1), (0, 0)) and max(conv.stride) > 1 and conv.weight.shape[1] < 8


def channels_last[Module: nn.Module](model: Module) -> Module:
    """Make the filters of `model` channels-last, in place. `Module.to` would fail on a weight with five axes."""
    swap_convolutions(model, _NarrowShortcut, _is_narrow_shortcut)
    for weight in model.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return model


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Turn off any autocast on the device of `like`."""
    return nullcontext() if like.is_meta else torch.autocast(like.device.type, enabled=False)
