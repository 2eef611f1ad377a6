"""The `Backend` for a model or an export, in the runtime, device and precision that suit it."""

from pathlib import Path
from typing import Any

import torch

from msyolo.errors import UserError
from msyolo.export.graph import YOLOFunction, to_onnx
from msyolo.export.onnx_file import read_export
from msyolo.structures import ModelInfo

from .base import Backend
from .runtimes import Runtime, TorchRuntime, open_graph
from .yolo import YOLOBackend

RUNTIMES = ("auto", "torch", "onnxruntime", "openvino")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")


def export_backend(path: str | Path, runtime: str, device: str | None, precision: str) -> tuple[Backend, ModelInfo]:
    if _device(runtime, device or "cpu", precision).type != "cpu" or runtime == "torch":
        raise UserError(f"{path} runs on the CPU, in openvino or onnxruntime. For PyTorch, give the checkpoint.")
    graph, info, padding, suppression = read_export(path)
    return YOLOBackend(open_graph(graph, runtime, precision), padding, suppression), info


def model_backend(model: Any, runtime: str, device: str | None, precision: str) -> Backend:
    # OpenMMLab takes seconds to import, and an export needs none of it.
    from msyolo.models.detector import has_yolo_head, is_all_yolo

    from .openmmlab import OpenMMLabBackend

    where = _device(runtime, device, precision)
    if not has_yolo_head(model):
        if runtime not in ("auto", "torch") or precision not in ("auto", "float32"):
            raise UserError("A detector without a YOLO head runs only in torch, in float32.")
        return OpenMMLabBackend(model, where)
    function = YOLOFunction(model)
    run: Runtime
    if runtime == "torch" or (runtime == "auto" and (where.type != "cpu" or not is_all_yolo(model))):
        run = TorchRuntime(function, where, precision)
    elif where.type == "cpu":
        run = open_graph(to_onnx(function).SerializeToString(), runtime, precision)
    else:
        raise UserError(f"{runtime} runs on the CPU, not on {device}.")
    return YOLOBackend(run, function.padding, model.bbox_head.suppression)


def _device(runtime: str, device: str | None, precision: str) -> torch.device:
    """Check the choices, and find the device."""
    for name, value, choices in (("runtime", runtime, RUNTIMES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise UserError(f"{name} is {value!r}, but must be one of {', '.join(choices)}.")
    default = "cuda" if runtime in ("auto", "torch") and torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device or default).device
    except (RuntimeError, AssertionError, ImportError):  # which of them depends on the kind of device
        raise UserError(f"This machine has no device {device!r}. Give one such as cpu or cuda:0.") from None
