"""Mixed precision on whatever hardware has it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

_WIDE = 64  # channels, in and out. A layer that gives boxes is narrower, or has a name that ends in _reg.


def fast_dtype(device: torch.device) -> torch.dtype:
    """The quickest precision that `device` has in hardware. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


@contextmanager
def float32_geometry(detector: Any, device: torch.device) -> Iterator[None]:
    """Under autocast, keep all that follows the neck in float32, but for the inside of wide layers.

    MMRotate's heads compute boxes in whatever precision they are given, and bfloat16 moves them by pixels.
    """

    def start(*_: Any) -> None:
        torch.set_autocast_enabled(device.type, True)

    def end(module: nn.Module, inputs: Any, outputs: Any) -> Any:
        torch.set_autocast_enabled(device.type, False)
        return tree_map_only(Tensor, Tensor.float, outputs)

    heads = (head for name, head in detector.named_children() if name not in ("backbone", "neck"))
    with ExitStack() as hooks:
        hooks.enter_context((detector.neck if detector.with_neck else detector.backbone).register_forward_hook(end))
        for head in heads:
            for name, layer in head.named_modules():
                if (
                    isinstance(layer, nn.Conv2d | nn.Linear)
                    and min(layer.weight.shape[:2]) >= _WIDE
                    and not name.endswith("_reg")
                ):
                    hooks.enter_context(layer.register_forward_pre_hook(start))
                    hooks.enter_context(layer.register_forward_hook(end))
        yield
