"""Exporting a checkpoint, from the arguments of `tools/export.py`."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from msyolo.checkpoint.building import load_model
from msyolo.errors import UserError
from msyolo.export.graph import YOLOFunction, to_onnx
from msyolo.export.onnx_file import export_bytes, read_export
from msyolo.export.slim import write_slim
from msyolo.files import replacing
from msyolo.inference.backends.openmmlab import has_yolo_head
from msyolo.inference.backends.runtimes import OnnxRuntimeSession

_MAX_PIXELS, _MAX_SCORE = 0.05, 1e-3
_TRIAL_SIDE = 640


def export(checkpoint: str | Path, out: str | Path, imgsz: int | None = None) -> str:
    """Write `out` in the format of its ending, and say what came of it."""
    out = Path(out)
    write = {".onnx": _write_onnx, ".pth": write_slim}.get(out.suffix.lower())
    if not write or out.is_dir():
        raise UserError(f"--out must name a file that ends in .onnx or .pth, not {out}.")
    return write(checkpoint, out, imgsz)


def _write_onnx(checkpoint: str | Path, out: Path, imgsz: int | None) -> str:
    """Write `out` if it agrees with PyTorch, and say how closely."""
    model, card = load_model(checkpoint)
    if not has_yolo_head(model):
        raise UserError(f"{checkpoint} has no YOLO head, so it cannot be exported. tools/predict.py runs it as it is.")
    card, function = card.resized(imgsz), YOLOFunction(model)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as partial:
        partial.write_bytes(export_bytes(to_onnx(function), card, function.padding, model.bbox_head.selection))
        pixels, score = _differences(read_export(partial)[0], model, function, min(card.imgsz, _TRIAL_SIDE))
        found = f"boxes by up to {pixels:.1g} px and scores by up to {score:.1g} of their value"
        if not (pixels <= _MAX_PIXELS and score <= _MAX_SCORE):
            raise UserError(f"{out} was not written, as it would differ from PyTorch: {found}.")
    return f"Wrote {out}, for {card.imgsz} px. In ONNX Runtime it differs from PyTorch: {found}."


@torch.no_grad()
def _differences(graph: bytes, model: Any, function: YOLOFunction, side: int) -> tuple[float, float]:
    """The worst box and score against the unfolded model, on a batch whose shape the trace never saw."""
    side = -(-side // 32) * 32
    noise = torch.rand(2, 3, side // 8, side // 8, generator=torch.Generator().manual_seed(0))
    images = F.interpolate(noise, (side, side + 32), mode="bilinear")
    out = model.bbox_head.anchors(model.extract_feat(function.normalise(images)))
    expected = model.bbox_head.decode(out.sides, out.angles, out.points, out.strides), out.logits.sigmoid()
    session = OnnxRuntimeSession(graph, torch.get_num_threads())
    boxes, scores = map(torch.from_numpy, session.run_whole(images.numpy(), np.array(-1, np.float32)))
    if (boxes.shape, scores.shape) != (expected[0].shape, expected[1].shape):
        return torch.inf, torch.inf
    # A runtime's sigmoid is only accurate in absolute terms.
    return float((boxes - expected[0]).abs().max()), float(((scores - expected[1]).abs() / (expected[1] + 1e-3)).max())
