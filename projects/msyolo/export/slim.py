"""A checkpoint to hand to others: half-precision weights, with nothing to resume from and no path of this machine."""

from dataclasses import asdict
from pathlib import Path

import torch
from mmengine import Config

from msyolo.checkpoint.building import stored_model
from msyolo.checkpoint.file import describe, read_checkpoint
from msyolo.checkpoint.vetting import vetted
from msyolo.errors import UserError
from msyolo.files import replacing


def write_slim(checkpoint: str | Path, out: Path, imgsz: int | None) -> str:
    if out.exists():  # it may be the only copy of a run
        raise UserError(f"{out} exists. Choose another --out, or delete it.")
    stored = read_checkpoint(checkpoint)
    model, card = stored_model(stored, checkpoint)
    # Biases and BatchNorm's statistics are few, and a variance can lie outside float16's range.
    weights = {
        key: tensor.half() if tensor.is_floating_point() and tensor.ndim > 1 else tensor
        for key, tensor in model.state_dict().items()
    }
    if overflowing := [key for key, tensor in weights.items() if not tensor.isfinite().all()]:
        raise UserError(f"{out} was not written, as {overflowing[0]} is too large for half precision.")
    config, scope = vetted(stored["meta"]["settings"])
    learned = asdict(card.resized(imgsz))
    size = learned.pop("imgsz")
    loader = {"dataset": {"pipeline": [{"type": "msyolo.LoadSample", "size": size}]}}
    meta = describe(Config({"model": config, "default_scope": scope, "test_dataloader": loader}), learned)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as partial, partial.open("wb") as file:  # given a path, torch would store its name
        torch.save({"meta": meta, "state_dict": weights}, file)
    return f"Wrote {out}, for {size} px: {out.stat().st_size / 1e6:.1f} MB."
