"""Checkpoints: plain data that `torch.load(weights_only=True)` opens. docs/training.md gives the format."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from torch import Tensor, nn

from msyolo.errors import UserError
from msyolo.weights import SHIPPED, locate

FORMAT = 1
LAST = "last.pth"
POINTER = "last_checkpoint"
"""The file in which mmengine's own resume looks for the path of the latest checkpoint."""

# What the log inside a stock mmengine checkpoint is made of. None of these is imported or called.
_LOG_OBJECTS = (
    "builtins.getattr",
    "mmengine.logging.history_buffer.HistoryBuffer",
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
)


class _Unread:
    """Stands in for each of `_LOG_OBJECTS`, and keeps nothing."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def plain(value: Any) -> Any:
    """A copy made of builtin containers, numbers, strings and CPU tensors. Anything else becomes its text."""
    if isinstance(value, Tensor):
        return value.detach().cpu()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(plain(item) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value if isinstance(value, bool | int | float | str | None) else str(value)


def describe(cfg: Config, metainfo: Mapping[str, Any]) -> dict[str, Any]:
    """The `meta` entries that make a checkpoint usable on its own."""
    return {"msyolo_format": FORMAT, "settings": plain(cfg.to_dict()), "dataset_meta": plain(metainfo)}


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Open a checkpoint, or the shipped weights of this name, without running any code that it holds."""
    if not locate(path).is_file():
        raise UserError(
            f"The checkpoint {path} is not a file. Training writes WORK_DIR/{LAST}, "
            f"and the shipped weights are named {', '.join(SHIPPED)}."
        )
    try:
        with torch.serialization.safe_globals([(_Unread, name) for name in _LOG_OBJECTS]):
            checkpoint = torch.load(locate(path), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(
            f"{path} is not plain data, and opening it could run code. "
            "For Ultralytics weights, use tools/convert_weights.py."
        ) from None
    except (RuntimeError, EOFError, OSError, KeyError, IndexError):
        raise UserError(f"{path} is cut short, or is not a PyTorch checkpoint.") from None
    if not isinstance(checkpoint, dict) or "state_dict" not in checkpoint:
        raise UserError(f"{path} has no state_dict entry, so it is not an OpenMMLab checkpoint.")
    checkpoint.setdefault("meta", {})
    if odd := [key for key in ("state_dict", "meta", "message_hub") if not isinstance(checkpoint.get(key, {}), dict)]:
        raise UserError(f"The {odd[0]} entry of {path} is not a dict, so it is not an OpenMMLab checkpoint.")
    checkpoint.get("message_hub", {}).update(log_scalars={})
    if checkpoint["meta"].get("msyolo_format", FORMAT) not in range(FORMAT + 1):
        raise UserError(f"{path} was written by a newer msyolo. Upgrade to open it.")
    return checkpoint


def check_fit(model: nn.Module, weights: Mapping[str, Tensor], path: str | Path) -> None:
    """Refuse weights of another model, which mmengine would load in part with only a warning."""
    wanted, given = ({key: tensor.shape for key, tensor in each.items()} for each in (model.state_dict(), weights))
    if misfits := [key for key in wanted | given if wanted.get(key) != given.get(key)]:
        raise UserError(
            f"{path} does not fit this config's model: {len(misfits)} tensors differ, starting with {misfits[0]}. "
            "Use the config that it was trained with."
        )
