"""A `Predictor` for a checkpoint or an export, in the runtime, device and precision that suit it."""

from pathlib import Path
from typing import Any

import torch

from msyolo.checkpoint.card import Card
from msyolo.errors import UserError
from msyolo.export.graph import YOLOFunction, to_onnx
from msyolo.export.onnx_file import read_export
from msyolo.inference.predictor import Predictor

from .runtimes import Session, TorchSession, open_session
from .yolo import YOLONetwork

RUNTIMES = ("auto", "torch", "onnxruntime", "openvino")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")


def load_predictor(
    path: str | Path,
    imgsz: int | None = None,
    runtime: str = "auto",
    device: str | None = None,
    precision: str = "auto",
) -> Predictor:
    """Open a checkpoint or an .onnx export, without running any code that it holds.

    Args:
        imgsz: The longer side of the network's input. By default, the size that it was trained at.
        runtime: One of `RUNTIMES`. "auto" is PyTorch on a GPU and for MMRotate's heads, and otherwise OpenVINO.
        device: A PyTorch device. By default CUDA, where there is one and PyTorch runs the model.
        precision: One of `PRECISIONS`, for the convolutions. Boxes and HFDSA's attention stay in float32.
    """
    if Path(path).suffix.lower() != ".onnx":
        from msyolo.checkpoint.building import load_model

        return model_predictor(*load_model(path), imgsz, runtime, device, precision)
    where = _prepare(runtime, device or "cpu", precision, None)
    if runtime == "torch" or where.type != "cpu":
        raise UserError(f"{path} runs on the CPU, in openvino or onnxruntime. For PyTorch, give the checkpoint.")
    graph, card, padding, selection = read_export(path)
    card = card.resized(imgsz)
    return Predictor(YOLONetwork(open_session(graph, runtime, precision, None), padding, selection), card)


def model_predictor(
    model: Any,
    card: Card,
    imgsz: int | None = None,
    runtime: str = "auto",
    device: str | None = None,
    precision: str = "auto",
    threads: int | None = None,
) -> Predictor:
    """A predictor for what `loading.load_model` or `loading.untrained_model` gives. See `load_predictor`.

    `threads` is by default as many as PyTorch uses.
    """
    from .openmmlab import StockNetwork, has_yolo_head, is_all_yolo

    where, card = _prepare(runtime, device, precision, threads), card.resized(imgsz)
    if not has_yolo_head(model):
        if runtime not in ("auto", "torch") or precision not in ("auto", "float32"):
            raise UserError("A detector without a YOLO head runs only in torch, in float32.")
        return Predictor(StockNetwork(model, where), card)
    function = YOLOFunction(model)
    session: Session
    if runtime == "torch" or (runtime == "auto" and (where.type != "cpu" or not is_all_yolo(model))):
        session = TorchSession(function, where, precision)
    elif where.type == "cpu":
        session = open_session(to_onnx(function).SerializeToString(), runtime, precision, threads)
    else:
        raise UserError(f"{runtime} runs on the CPU, not on {device}.")
    return Predictor(YOLONetwork(session, function.padding, model.bbox_head.selection), card)


def _prepare(runtime: str, device: str | None, precision: str, threads: int | None) -> torch.device:
    """Check the choices, set PyTorch's threads, and find the device."""
    for name, value, choices in (("runtime", runtime, RUNTIMES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise UserError(f"{name} is {value!r}, but must be one of {', '.join(choices)}.")
    if threads is not None:
        torch.set_num_threads(threads)
    default = "cuda" if runtime in ("auto", "torch") and torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device or default).device
    except (RuntimeError, AssertionError, ImportError):  # which of them depends on the kind of device
        raise UserError(f"This machine has no device {device!r}. Give one such as cpu or cuda:0.") from None
