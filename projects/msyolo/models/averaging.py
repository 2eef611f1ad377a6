"""The running average of a model's weights."""

import math

import torch
from mmdet.models.layers import ExpMomentumEMA
from torch import nn

from msyolo.registry import MODELS


@MODELS.register_module()
class FusedEMA(ExpMomentumEMA):
    """MMDetection's average in one call. Its own takes a call per tensor, each of which waits for the device."""

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        steps = int(self.steps)
        if steps == 0 or self.interval != 1 or not self.update_buffers:
            super().update_parameters(model)
            return
        sources = model.state_dict()
        names = [name for name, tensor in self.avg_parameters.items() if tensor.is_floating_point()]
        momentum = (1 - self.momentum) * math.exp(-(1 + steps) / self.gamma) + self.momentum
        torch._foreach_lerp_([self.avg_parameters[name] for name in names], [sources[name] for name in names], momentum)
        self.steps += 1
