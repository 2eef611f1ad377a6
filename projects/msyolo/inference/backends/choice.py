"""The `Backend` for a model or an export, in the runtime, device and precision that suit it."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from msyolo.cache import cached
from msyolo.defaults import PRECISIONS, RUNTIMES
from msyolo.errors import UserError
from msyolo.files import file_digest
from msyolo.geometry.suppression import Suppression
from msyolo.structures import ModelInfo, Padding
from msyolo.weights import locate

from .base import Backend
from .runtimes import TorchRuntime, open_graph
from .yolo import YOLOBackend

# OpenMMLab takes seconds to import and ONNX a part of one, so each is imported only where it is needed.

_IN_TORCH = ("torch", "cuda-graphs")
_SETTLED = {"msyolo", "timm", "torch"}
"""The packages that the cache's key covers. A user's own layer may change between two runs."""


def export_backend(
    path: str | Path, imgsz: int | None, runtime: str, device: str | None, precision: str
) -> tuple[Backend, ModelInfo]:
    from msyolo.export.onnx_file import read_export

    if runtime in _IN_TORCH or _device(runtime, device or "cpu", precision).type != "cpu":
        raise UserError(f"{path} runs on the CPU, in openvino or onnxruntime. For PyTorch, give the checkpoint.")
    graph, info, padding, suppression, side = read_export(path, imgsz)
    return YOLOBackend(open_graph(graph, runtime, precision), padding, suppression, side), info


def cached_backend(
    path: str | Path, opened: Callable[[], Any], runtime: str, device: str | None, precision: str
) -> tuple[Backend, ModelInfo] | None:
    """For a checkpoint that runs as an ONNX graph. `opened` is `open_checkpoint`, for what the cache lacks."""
    if _device(runtime, device, precision).type != "cpu" or runtime in _IN_TORCH or not locate(path).is_file():
        return None

    def convert() -> bytes:
        from msyolo.export.function import YOLOFunction
        from msyolo.export.graph import to_onnx

        model, info, _ = opened()
        packages = {type(module).__module__.partition(".")[0] for module in model.modules()}
        if not (_runs_as_graph(model, runtime) and packages <= _SETTLED):
            return b""
        function = YOLOFunction(model)
        header = [info.to_dict(), asdict(function.padding), asdict(model.bbox_head.suppression)]
        return json.dumps(header).encode() + b"\n" + to_onnx(function).SerializeToString()

    header, _, graph = cached(convert, file_digest(locate(path)), runtime == "auto").partition(b"\n")
    if not graph:
        return None
    info, padding, suppression = json.loads(header)
    run = open_graph(graph, runtime, precision)
    return YOLOBackend(run, Padding(**padding), Suppression(**suppression)), ModelInfo.from_dict(info)


def model_backend(model: Any, runtime: str, device: str | None, precision: str) -> Backend:
    from msyolo.export.function import YOLOFunction
    from msyolo.models.detector import has_yolo_head

    from .device import DeviceBackend
    from .openmmlab import OpenMMLabBackend

    where = _device(runtime, device, precision)
    if not has_yolo_head(model):
        if runtime not in ("auto", "torch") or precision not in ("auto", "float32"):
            raise UserError("A detector without a YOLO head runs only in torch, in float32.")
        return OpenMMLabBackend(model, where)
    if where.type != "cpu":
        if runtime not in ("auto", *_IN_TORCH):
            raise UserError(f"{runtime} runs on the CPU, not on {device}.")
        return DeviceBackend(model, where, precision, graphs=runtime == "cuda-graphs")
    function = YOLOFunction(model)
    if _runs_as_graph(model, runtime):
        from msyolo.export.graph import to_onnx

        run = open_graph(to_onnx(function).SerializeToString(), runtime, precision)
    else:
        run = TorchRuntime(function, precision)
    return YOLOBackend(run, function.padding, model.bbox_head.suppression)


def _runs_as_graph(model: Any, runtime: str) -> bool:
    """On a CPU."""
    from msyolo.models.detector import has_yolo_head, traces_safely

    return has_yolo_head(model) and runtime not in _IN_TORCH and (runtime != "auto" or traces_safely(model))


def _device(runtime: str, device: str | None, precision: str) -> torch.device:
    """Check the choices, and find the device."""
    for name, value, choices in (("runtime", runtime, RUNTIMES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise UserError(f"{name} is {value!r}, but must be one of {', '.join(choices)}.")
    default = "cuda" if runtime in ("auto", *_IN_TORCH) and torch.cuda.is_available() else "cpu"
    found = find_device(device or default)
    if runtime == "cuda-graphs" and found.type != "cuda":
        raise UserError(f"cuda-graphs needs a CUDA device, not {found}.")
    return found


def find_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except RuntimeError, AssertionError, ImportError:  # which of them depends on the kind of device
        raise UserError(f"This machine has no device {name!r}. Give one such as cpu or cuda:0.") from None
