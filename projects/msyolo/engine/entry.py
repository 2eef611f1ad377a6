"""What a training or a test starts with: its arguments are checked, and OpenMMLab is put on the named device."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps

import torch
from mmengine.device import utils

from msyolo.defaults import LAUNCHERS
from msyolo.errors import UserError
from msyolo.inference.backends.choice import find_device

_LEAST = {"imgsz": 1, "epochs": 1, "batch": 1, "seed": 0, "tile": 0, "crop": 32}


@contextmanager
def on_device(name: str | None, launcher: str = "none") -> Iterator[None]:
    """Inside, mmengine's `get_device()` is this device. None leaves the choice to mmengine."""
    if name is None:
        yield
        return
    device = find_device(name)
    if launcher != "none" and torch.device(name).index is not None:
        raise UserError(f"Every process would take {name}. With a launcher, choose GPUs by CUDA_VISIBLE_DEVICES.")
    # mmengine chooses once, as it is imported, and its runner takes no device.
    usual, utils.DEVICE = utils.DEVICE, device.type
    try:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            yield
    finally:
        utils.DEVICE = usual


def entry_point[**P, T](run: Callable[P, T]) -> Callable[P, T]:
    """For `train` and `test`: check what the tools' parsers check, and run on the `device`."""

    @wraps(run)
    def checked(*args: P.args, **keywords: P.kwargs) -> T:
        bound = inspect.signature(run).bind(*args, **keywords)
        given = bound.arguments
        for name, least in _LEAST.items():
            value = given.get(name)
            if value is not None and not (type(value) is int and least <= value < 2**31):
                raise UserError(f"{name} must be a whole number from {least}, not {value!r}.")
        if (launcher := given.get("launcher", "none")) not in LAUNCHERS:
            raise UserError(f"launcher must be one of {', '.join(LAUNCHERS)}, not {launcher!r}.")
        with on_device(given.get("device"), launcher):
            return run(*bound.args, **bound.kwargs)

    return checked
