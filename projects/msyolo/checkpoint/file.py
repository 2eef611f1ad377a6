"""Checkpoints: plain data that `torch.load(weights_only=True)` opens. docs/training.md gives the format."""

import codecs
import hashlib
import itertools
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from torch import Tensor

from msyolo.config.sizing import sizing
from msyolo.errors import UserError
from msyolo.files import replacing, short_digest
from msyolo.structures import MAX_IMGSZ, ModelInfo
from msyolo.weights import SHIPPED, locate

FORMAT = 2
LAST = "last.pth"
POINTER = "last_checkpoint"
"""The file in which mmengine's own resume looks for the path of the latest checkpoint."""

_MAX_ENTRIES, _MAX_DEPTH = 50_000, 30
# For a checkpoint that does not describe its training images: MMRotate's tile, and the longest of ordinary images.
_STOCK_SIZE, _STOCK_WHOLE_UP_TO = 1024, 1536
# How the files start that a failed download leaves under a checkpoint's name.
_STAND_INS = {
    b"<": "a web page, not a checkpoint. Download the file itself, not the page that offers it.",
    b"version https://git-lfs": "a Git LFS pointer, not a checkpoint. Fetch the file with `git lfs pull`.",
}
_OLD_FORMAT = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
_SAVE_ANEW = "import sys, torch; torch.save(torch.load(sys.argv[1], 'cpu', weights_only=False), sys.argv[2])"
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


def describe(cfg: Config, info: ModelInfo) -> dict[str, Any]:
    """The `meta` entries that make a checkpoint usable on its own. OpenMMLab looks for classes in `dataset_meta`."""
    return {"msyolo_format": FORMAT, "settings": plain(cfg.to_dict()), "dataset_meta": info.to_dict()}


def write_checkpoint(path: Path, cfg: Config, info: ModelInfo, weights: Mapping[str, Tensor]) -> None:
    """One with nothing to resume from."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Given a path, torch would store its name, and hide a full disk.
    with replacing(path) as partial, partial.open("wb") as file:
        torch.save({"meta": describe(cfg, info), "state_dict": dict(weights)}, file)


def recorded(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Those entries of `ModelInfo` that a checkpoint's `meta` has. Format 1 has its sizes only in its config."""
    entries, settings = dict(meta.get("dataset_meta") or {}), meta.get("settings")
    if classes := entries.get("CLASSES") or meta.get("CLASSES"):  # as MMRotate wrote them before 1.0
        entries.setdefault("classes", classes)
    return entries if "imgsz" in entries or not isinstance(settings, Mapping) else entries | sizing(settings)


def model_info(entries: Mapping[str, Any]) -> ModelInfo:
    """From some of its entries. Training images of unknown size are taken to have had the input's."""
    imgsz = entries.get("imgsz") or min(max(entries.get("image_side") or _STOCK_SIZE, 32), MAX_IMGSZ)
    unknown = {} if "image_side" in entries else {"image_side": imgsz, "whole_up_to": _STOCK_WHOLE_UP_TO}
    return ModelInfo.from_dict({**entries, **unknown, "imgsz": imgsz})


def fetched(load_from: str | Path) -> str | Path:
    """A config's `load_from`, downloaded once if it is a URL. No other checkpoint argument is ever fetched."""
    if not (url := str(load_from)).startswith(("http://", "https://")):
        return load_from
    # Named by the whole URL, since many end in the same name.
    path = Path(torch.hub.get_dir(), "checkpoints", f"{short_digest(hashlib.sha256(url.encode()).hexdigest())}.pth")
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path))
            read_checkpoint(path)
        except (OSError, HTTPException, UserError) as error:
            path.unlink(missing_ok=True)
            raise UserError(f"{url} gave no checkpoint: {error}") from None
    return path


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Open a checkpoint, or the shipped weights of this name, without running any code that it holds."""
    if not locate(path).is_file():
        raise UserError(
            f"The checkpoint {path} is not a file. Training writes WORK_DIR/{LAST}, "
            f"and the shipped weights are named {', '.join(SHIPPED)}."
        )
    with locate(path).open("rb") as file:
        start = file.read(256).removeprefix(codecs.BOM_UTF8).lstrip()
    if stand_in := next((what for mark, what in _STAND_INS.items() if start.startswith(mark)), None):
        raise UserError(f"{path} is {stand_in}")
    try:
        with torch.serialization.safe_globals([(_Unread, name) for name in _LOG_OBJECTS]):
            checkpoint = torch.load(locate(path), map_location="cpu", weights_only=True)
    except Exception as error:  # unpickling stray bytes raises anything
        if start.startswith(_OLD_FORMAT):
            raise UserError(
                f"{path} is in PyTorch's old format, which it cannot open without running code. If you trust the file, "
                f'save it anew: python -c "{_SAVE_ANEW}" OLD.pth NEW.pth'
            ) from None
        if isinstance(error, pickle.UnpicklingError) and zipfile.is_zipfile(locate(path)):
            raise UserError(
                f"{path} is not plain data, and opening it could run code. "
                "For Ultralytics weights, use tools/convert_weights.py."
            ) from None
        raise UserError(f"{path} is cut short, or is not a PyTorch checkpoint.") from None
    if not isinstance(checkpoint, dict) or "state_dict" not in checkpoint:
        raise UserError(f"{path} has no state_dict entry, so it is not an OpenMMLab checkpoint.")
    checkpoint.setdefault("meta", {})
    if odd := [key for key in ("state_dict", "meta", "message_hub") if not isinstance(checkpoint.get(key, {}), dict)]:
        raise UserError(f"The {odd[0]} entry of {path} is not a dict, so it is not an OpenMMLab checkpoint.")
    checkpoint.get("message_hub", {}).update(log_scalars={})
    if checkpoint["meta"].get("msyolo_format", FORMAT) not in range(FORMAT + 1):
        raise UserError(f"{path} was written by a newer msyolo. Upgrade to open it.")
    try:
        _check_size(checkpoint["meta"].get("settings"), itertools.count(), 0)
        recorded(checkpoint["meta"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"The config in {path} is refused: {error}") from None
    return checkpoint


def _check_size(node: Any, count: Iterator[int], depth: int) -> None:
    """A small pickle can hold a list that contains itself, or the same list a billion times."""
    if next(count) > _MAX_ENTRIES or depth > _MAX_DEPTH:
        raise UserError(f"it has over {_MAX_ENTRIES:,} entries or {_MAX_DEPTH} levels.")
    for child in node.values() if isinstance(node, Mapping) else node if isinstance(node, list | tuple) else ():
        _check_size(child, count, depth + 1)
