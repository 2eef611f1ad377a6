"""A checkpoint to hand to others: half-precision weights, with nothing to resume from and no path of this machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from msyolo.checkpoint.file import write_checkpoint
from msyolo.checkpoint.vetting import vetted
from msyolo.errors import UserError
from msyolo.structures import ModelInfo


def write_slim(model: Any, info: ModelInfo, settings: Mapping[str, Any], out: Path) -> str:
    # Biases and BatchNorm's statistics are few, and a variance can lie outside float16's range.
    weights = {
        key: tensor.half() if tensor.is_floating_point() and tensor.ndim > 1 else tensor
        for key, tensor in model.state_dict().items()
    }
    if overflowing := [key for key, tensor in weights.items() if not tensor.isfinite().all()]:
        raise UserError(f"{out} was not written, as {overflowing[0]} is too large for half precision.")
    config, scope = vetted(settings)
    write_checkpoint(out, Config({"model": config, "default_scope": scope}), info, weights)
    return f"Wrote {out}, for {info.imgsz} px: {out.stat().st_size / 1e6:.1f} MB."
