"""The optimiser's wrapper: mixed precision, few parameter groups, and a step that never waits for the device."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from mmengine.dist import is_distributed
from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from msyolo.errors import UserError
from msyolo.models import YOLOHead
from msyolo.nn.replay import Replayed
from msyolo.registry import OPTIM_WRAPPERS

from .muon import Muon
from .precision import fast_dtype, float32_geometry


def _merged(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One group for each distinct setting. `paramwise_cfg` makes one for each weight, which is then stepped alone."""
    merged: dict[str, dict[str, Any]] = {}
    for group in groups:
        settings = {key: value for key, value in group.items() if key != "params"}
        merged.setdefault(repr(sorted(settings.items())), {**settings, "params": []})["params"] += group["params"]
    return list(merged.values())


@OPTIM_WRAPPERS.register_module()
class AutoAmpOptimWrapper(OptimWrapper):
    """An `OptimWrapper` with autocast on a GPU or a CPU; mmengine's `AmpOptimWrapper` refuses a CPU.

    Args:
        dtype: "float32", "bfloat16" or "float16". By default, `fast_dtype`.
        cuda_graphs: Whether a YOLO-headed model's forward and backward passes are replayed as CUDA graphs.

    Attributes:
        grad_norm: That of the latest step, before clipping, on the device.
    """

    def __init__(
        self, optimizer: torch.optim.Optimizer, dtype: str | None = None, cuda_graphs: bool = False, **kwargs: Any
    ) -> None:
        self.device = optimizer.param_groups[0]["params"][0].device
        self._given_groups, optimizer.param_groups = optimizer.param_groups, _merged(optimizer.param_groups)
        for group in optimizer.param_groups:
            if group.get("foreach", False) is None and not group.get("fused"):
                group["foreach"] = True
        super().__init__(optimizer, **kwargs)
        self.dtype = getattr(torch, dtype) if dtype else fast_dtype(self.device)
        if isinstance(optimizer, Muon) and self.dtype == torch.bfloat16:
            optimizer.dtype = self.dtype
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.cuda_graphs, self._loss_is_a_sum = cuda_graphs, False
        self.grad_norm: Tensor | None = None
        self.replayed: Replayed | None = None
        if cuda_graphs and (is_distributed() or self._accumulative_counts > 1):
            raise UserError("CUDA graphs need a single process, and no accumulation of gradients.")

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        detector: Any = model.module if is_model_wrapper(model) else model
        self._loss_is_a_sum = isinstance(getattr(detector, "bbox_head", None), YOLOHead)
        with ExitStack() as stack:
            stack.enter_context(super().optim_context(model))
            if self.dtype != torch.float32:
                # A graph must record every cast.
                stack.enter_context(torch.autocast(self.device.type, self.dtype, cache_enabled=not self.cuda_graphs))
                if hasattr(detector, "backbone") and not self._loss_is_a_sum:
                    stack.enter_context(float32_geometry(detector, self.device))
            yield

    def scale_loss(self, loss: Tensor) -> Tensor:
        """A YOLO loss grows with the batch, so its accumulated gradients add up, where other heads' are averaged."""
        return loss if self._loss_is_a_sum else super().scale_loss(loss)

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.scaler.scale(loss), **kwargs)

    def replay_step(self, model: Any, images: Tensor, objects: Tensor) -> dict[str, Tensor]:
        """One step on a batch that is on the device. It gives the losses."""
        weights = list(model.parameters())
        self.replayed = self.replayed or Replayed(partial(self._losses_and_gradients, model, weights))
        losses, *gradients = self.replayed(images, objects)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        self._inner_count += 1
        self.step()
        self.zero_grad(set_to_none=True)
        return dict(zip(self._loss_names, losses.clone().unbind(), strict=True))

    def _losses_and_gradients(self, model: Any, weights: list[Tensor], images: Tensor, objects: Tensor) -> list[Any]:
        with self.optim_context(model):
            total, losses = model.parse_losses(model.loss(model.data_preprocessor.normalise(images), objects))
        self.scaler.scale(total).backward()
        self._loss_names = list(losses)
        return [torch.stack(list(losses.values())).detach(), *(weight.grad for weight in weights)]

    def step(self, **kwargs: Any) -> None:
        self.scaler.unscale_(self.optimizer)
        weights = [each for group in self.optimizer.param_groups for each in group["params"] if each.grad is not None]
        if self.clip_grad_kwargs and weights:
            self.grad_norm = self.clip_func(weights, **{"foreach": True, **self.clip_grad_kwargs})
        self.scaler.step(self.optimizer, **kwargs)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "loss_scaler": self.scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if scaler := state_dict.pop("loss_scaler", None):
            self.scaler.load_state_dict(scaler)
        if len(state_dict["param_groups"]) == len(self._given_groups):  # stored before groups were merged
            self.optimizer.param_groups = self._given_groups
        super().load_state_dict(state_dict)
