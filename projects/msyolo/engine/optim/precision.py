"""Mixed precision on whatever hardware has it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from msyolo.models import YOLOHead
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

    Any head but the YOLO ones runs in float32.

    Args:
        dtype: "float32", "bfloat16" or "float16". By default, `fast_dtype`.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, dtype: str | None = None, **kwargs: Any) -> None:
        super().__init__(optimizer, **kwargs)
        self.device = optimizer.param_groups[0]["params"][0].device
        self.dtype = getattr(torch, dtype) if dtype else fast_dtype(self.device)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self._loss_is_a_sum = False

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        mixed = self.dtype != torch.float32
        detector: Any = model.module if is_model_wrapper(model) else model
        is_yolo = self._loss_is_a_sum = isinstance(getattr(detector, "bbox_head", None), YOLOHead)
        with ExitStack() as stack:
            stack.enter_context(super().optim_context(model))
            stack.enter_context(torch.autocast(self.device.type, self.dtype if mixed else None, mixed))
            # MMRotate's heads compute boxes in whatever precision they are given, and bfloat16 moves them by pixels.
            if mixed and hasattr(detector, "backbone") and not is_yolo:
                features = detector.neck if detector.with_neck else detector.backbone
                stack.enter_context(features.register_forward_hook(self._end_mixed_precision))
            yield

    def _end_mixed_precision(self, module: nn.Module, inputs: Any, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        torch.set_autocast_enabled(self.device.type, False)
        return tuple(level.float() for level in maps)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """A YOLO loss grows with the batch, so its accumulated gradients add up, where other heads' are averaged."""
        return loss if self._loss_is_a_sum else super().scale_loss(loss)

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
