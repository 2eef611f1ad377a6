"""What a detector costs on any machine: parameters, FLOPs and activation memory."""

import weakref
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
import torchvision  # noqa: F401 (it registers deform_conv2d)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode, conv_flop_count

from msyolo.defaults import SCORE_THR
from msyolo.imagery.bands import repeated
from msyolo.inference.backends.openmmlab import OpenMMLabBackend
from msyolo.nn import count_parameters
from msyolo.nn.stems import input_channels


class _LiveBytes(TorchDispatchMode):
    """`peak` is the most bytes that tensors made inside this context have held at once."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._live: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        for storage in _storages(result) - _storages((args, kwargs)):  # a view takes no memory
            self._live[storage] = storage.nbytes()
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def _storages(tree: Any) -> set[torch.UntypedStorage]:
    tensors = (leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor))
    return {tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided}


def _deformable_flops(x: Any, weight: Any, *others: Any, out_shape: Any) -> int:
    return conv_flop_count(x, weight, out_shape)


def count(model: torch.nn.Module, predict: Callable[[], Any]) -> dict[str, float]:
    """Count on one call of `predict`. FLOPs are twice the multiply-adds of convolutions and matrix products."""
    model.requires_grad_(False)  # the counter would hook the gradients
    flops = FlopCounterMode(display=False, custom_mapping={torch.ops.torchvision.deform_conv2d: _deformable_flops})
    with flops, _LiveBytes() as memory:
        predict()
    return {
        "parameters": count_parameters(model),
        "gflops": flops.get_total_flops() / 1e9,
        "activation_mb": memory.peak / 1e6,
    }


def complexity(model: torch.nn.Module, image: np.ndarray, imgsz: int) -> dict[str, float]:
    """The counts of an OpenMMLab detector in plain PyTorch, on a BGR `image` scaled to `imgsz` x `imgsz`."""
    backend = OpenMMLabBackend(model, torch.device("cpu"))
    image = repeated(image, input_channels(model))
    return count(model, lambda: backend(cv2.resize(image, (imgsz, imgsz))[None], SCORE_THR))
