"""Ultralytics YOLO11 and YOLOv8 weights, oriented or upright, as a checkpoint of our baselines."""

import copy
import importlib.util
import os
import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from msyolo.config.editing import load_config, set_input_size, set_num_classes
from msyolo.config.sizing import sizing
from msyolo.errors import UserError

from .building import build_model
from .file import model_info, write_checkpoint

ULTRALYTICS_OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
"""Without these, importing Ultralytics, as unpickling does, probes the network and installs what a file asks for."""


def convert_weights(config: str | Path, source: str | Path, out: str | Path) -> None:
    """Write `source` as a checkpoint for `config`, with the source's classes and input size. `source` is unpickled."""
    cfg = load_config(config)
    if Path(out).exists():
        raise UserError(f"{out} exists. Remove it, or choose another --out.")
    peer = _unpickle(source)
    classes = [str(name) for _, name in sorted(peer.names.items())]
    set_num_classes(cfg, len(classes))
    trained = getattr(peer, "args", {})
    if isinstance(size := trained.get("imgsz") if isinstance(trained, dict) else getattr(trained, "imgsz", None), int):
        set_input_size(cfg, size)
    model = build_model(cfg)
    advice = "Give the baseline config of the same family, head and scale (model.backbone.scale)."

    # Both networks register their layers in the same order. Only the DFL constants lie elsewhere.
    ours = {key: tensor for key, tensor in model.state_dict().items() if key != "bbox_head.bins"}
    theirs = [tensor for key, tensor in peer.state_dict().items() if ".dfl." not in key]
    if [tensor.shape for tensor in ours.values()] != [tensor.shape for tensor in theirs]:
        raise UserError(f"The layers of {source} are not those of {config}, or its BatchNorm is fused. {advice}")
    model.load_state_dict(dict(zip(ours, theirs, strict=True)), strict=False)
    if not _agree(model, peer):
        raise UserError(f"{source} has the layer shapes of {config}, but computes something else. {advice}")

    write_checkpoint(Path(out), cfg, model_info({"classes": classes, **sizing(cfg)}), model.state_dict())


def _unpickle(source: str | Path) -> Any:
    if not Path(source).is_file():
        raise UserError(f"{source} is not a file.")
    if importlib.util.find_spec("ultralytics") is None:
        raise UserError("Ultralytics weights open only with its classes at hand: pip install ultralytics")
    os.environ.update(ULTRALYTICS_OFFLINE)
    try:
        stored = torch.load(source, map_location="cpu", weights_only=False)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ImportError, AttributeError) as error:
        raise UserError(f"{source} does not open as Ultralytics weights: {error}") from None
    peer = (stored.get("ema") or stored.get("model")) if isinstance(stored, dict) else None
    if not isinstance(peer, nn.Module) or not hasattr(peer, "names"):
        raise UserError(f"{source} holds no Ultralytics model.")
    return peer.float().eval()


@torch.no_grad()
def _agree(model: Any, peer: nn.Module) -> bool:
    """Whether both give the same class scores. Equal shapes do not prove equal activations or shortcuts.

    Noise is far from what a network's BatchNorm has seen, and a deep one can blow float32 rounding up to any size.
    """
    image = torch.rand(1, 3, 128, 128, generator=torch.Generator().manual_seed(0)).double()
    model, peer = copy.deepcopy(model).double(), peer.double()
    ours: Tensor = model.bbox_head.anchors(model.extract_feat(image)).logits.sigmoid().double()
    theirs = peer(image)[0].mT[..., 4 : 4 + ours.shape[-1]]
    return ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=1e-2, atol=1e-6)
