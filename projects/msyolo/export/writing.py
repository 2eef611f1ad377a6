"""Exporting a checkpoint, from the arguments of `tools/export.py`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from msyolo.checkpoint.building import open_checkpoint
from msyolo.checkpoint.file import read_checkpoint
from msyolo.errors import UserError
from msyolo.files import replacing
from msyolo.models.detector import has_yolo_head
from msyolo.structures import ModelInfo

from .function import YOLOFunction
from .graph import INPUTS, to_onnx
from .offline import onnxruntime_session
from .onnx_file import export_bytes, read_export
from .slim import write_slim

_MAX_PIXELS, _MAX_SCORE = 0.05, 1e-3
_TRIAL_SIDE = 640


def export(
    checkpoint: str | Path,
    out: str | Path,
    imgsz: int | None = None,
    config: str | Path | None = None,
    static: bool = False,
) -> str:
    """Write `out` in the format of its ending, and say what came of it."""
    out, suffix = Path(out), Path(out).suffix.lower()
    if suffix not in (".onnx", ".pth") or out.is_dir():
        raise UserError(f"--out must name a file that ends in .onnx or .pth, not {out}.")
    if suffix == ".pth" and static:
        raise UserError("--static is for an --out that ends in .onnx.")
    if suffix == ".pth" and out.exists():  # it may be the only copy of a run
        raise UserError(f"{out} exists. Choose another --out, or delete it.")
    model, info, cfg = open_checkpoint(checkpoint, config, imgsz)
    if suffix == ".pth":
        return write_slim(model, info, (cfg or read_checkpoint(checkpoint)["meta"]["settings"]), out)
    if not has_yolo_head(model):
        raise UserError(f"{checkpoint} has no YOLO head, so it cannot be exported. tools/predict.py runs it as it is.")
    if info.own_steps:
        raise UserError(
            f"{checkpoint} needs the step {info.own_steps[0]} of its test pipeline, which ONNX cannot hold."
        )
    return _write_onnx(model, info, out, static)


def _write_onnx(model: Any, info: ModelInfo, out: Path, static: bool) -> str:
    """Write `out` if it agrees with PyTorch, and say how closely."""
    function = YOLOFunction(model, dense=static)
    side, step = info.imgsz if static else min(info.imgsz, _TRIAL_SIDE), function.padding.pad_multiple
    side = function.padding.grown(side)
    padding = replace(function.padding, pad_multiple=side) if static else function.padding
    graph = to_onnx(function, side if static else None)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as partial:
        partial.write_bytes(export_bytes(graph, info, padding, model.bbox_head.suppression))
        # A graph for any shape is tried on one that the trace never saw.
        shape = (1, side, side) if static else (2, side, side + step)
        pixels, score = _differences(read_export(partial)[0], model, function, *shape)
        found = f"boxes by up to {pixels:.1g} px and scores by up to {score:.1g} of their value"
        if not (pixels <= _MAX_PIXELS and score <= _MAX_SCORE):
            raise UserError(f"{out} was not written, as it would differ from PyTorch: {found}.")
    return f"Wrote {out}, for {info.imgsz} px. In ONNX Runtime it differs from PyTorch: {found}."


@torch.no_grad()
def _differences(graph: bytes, model: Any, function: YOLOFunction, count: int, *size: int) -> tuple[float, float]:
    """The worst box and score against the unfolded model, on `count` images of noise."""
    noise = torch.rand(count, function.channels, size[0] // 8, size[0] // 8, generator=torch.Generator().manual_seed(0))
    images = F.interpolate(noise, size, mode="bilinear")
    expected = model.bbox_head.dense_forward(model.extract_feat(function.normalise(images)))
    inputs = dict(zip(INPUTS, (images.numpy(), np.array(-1, np.float32)), strict=True))
    boxes, scores = map(torch.from_numpy, onnxruntime_session(graph, torch.get_num_threads()).run(None, inputs))
    if (boxes.shape, scores.shape) != (expected[0].shape, expected[1].shape):
        return torch.inf, torch.inf
    # A runtime's sigmoid is only accurate in absolute terms.
    return float((boxes - expected[0]).abs().max()), float(((scores - expected[1]).abs() / (expected[1] + 1e-3)).max())
