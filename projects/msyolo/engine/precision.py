"""Mixed precision on whatever hardware has it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from msyolo.registry import OPTIM_WRAPPERS


def fast_dtype(device: torch.device) -> torch.dtype:
    """The quickest precision that `device` has in hardware. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


@OPTIM_WRAPPERS.register_module()
class AutoAmpOptimWrapper(OptimWrapper):
    """An `OptimWrapper` with autocast on a GPU or a CPU; mmengine's `AmpOptimWrapper` refuses a CPU.

    Args:
        dtype: "float32", "bfloat16" or "float16". By default, `fast_dtype`.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, dtype: str | None = None, **kwargs: Any) -> None:
        super().__init__(optimizer, **kwargs)
        self.device = optimizer.param_groups[0]["params"][0].device
        self.dtype = getattr(torch, dtype) if dtype else fast_dtype(self.device)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        mixed = self.dtype != torch.float32
        with super().optim_context(model), torch.autocast(self.device.type, self.dtype if mixed else None, mixed):
            yield

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.scaler.scale(loss), **kwargs)

    def step(self, **kwargs: Any) -> None:
        self.scaler.unscale_(self.optimizer)
        if self.clip_grad_kwargs:
            self._clip_grad()
        self.scaler.step(self.optimizer, **kwargs)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "loss_scaler": self.scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if scaler := state_dict.pop("loss_scaler", None):
            self.scaler.load_state_dict(scaler)
        super().load_state_dict(state_dict)
