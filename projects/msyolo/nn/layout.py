"""How a model's weights lie in memory, and in what precision it computes."""

from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import torch
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)


def channels_last(model: Module) -> Module:
    """Make the filters of `model` channels-last, in place. `Module.to` would fail on a weight with five axes."""
    for weight in model.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return model


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Turn off any autocast on the device of `like`."""
    return nullcontext() if like.is_meta else torch.autocast(like.device.type, enabled=False)
