"""How a model's weights lie in memory."""

from typing import TypeVar

import torch
from torch import nn

Module = TypeVar("Module", bound=nn.Module)


def channels_last(model: Module) -> Module:
    """Make the filters of `model` channels-last, in place. `Module.to` would fail on a weight with five axes."""
    for weight in model.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return model
