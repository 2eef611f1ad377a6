"""The running average of a model's weights."""

import math

import torch
from mmdet.models.layers import ExpMomentumEMA
from torch import Tensor, nn

from msyolo.registry import MODELS


@MODELS.register_module()
class FusedEMA(ExpMomentumEMA):
    """MMDetection's average in one call. Its own takes a call per tensor, each of which waits for the device."""

    _pairs: tuple[list[Tensor], list[Tensor]] | None = None  # the averages, and the tensors that they follow

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        steps = int(self.steps)  # it stays on the host
        if steps == 0 or self.interval != 1 or not self.update_buffers:
            super().update_parameters(model)
            return
        if self._pairs is None:
            sources = model.state_dict(keep_vars=True)
            names = [name for name, tensor in self.avg_parameters.items() if tensor.is_floating_point()]
            self._pairs = [self.avg_parameters[name] for name in names], [sources[name] for name in names]
        torch._foreach_lerp_(*self._pairs, (1 - self.momentum) * math.exp(-(1 + steps) / self.gamma) + self.momentum)
        self.steps += 1
