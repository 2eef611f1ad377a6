"""A detector from a checkpoint, which is untrusted: neither its pickle nor its config may run code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor, nn

from msyolo.config.editing import input_size, miscounting_head, nested
from msyolo.errors import UserError
from msyolo.weights import locate

from .card import Card
from .file import check_fit, read_checkpoint
from .vetting import limited, vetted

_SPARE_WEIGHTS = 20_000_000
"""Some constructors make layers and then drop them."""
_STOCK_SIZE = 1024
"""MMRotate's tile, for a config that never resizes."""


def load_model(path: str | Path) -> tuple[Any, Card]:
    """The detector in a checkpoint, on the CPU and in evaluation mode, with its classes and sizes."""
    return stored_model(read_checkpoint(path), path)


def stored_model(checkpoint: Mapping[str, Any], path: str | Path) -> tuple[Any, Card]:
    """As `load_model`, for a `checkpoint` that has been read from `path`."""
    settings, data = checkpoint["meta"].get("settings"), checkpoint["meta"].get("dataset_meta")
    if not (isinstance(settings, Mapping) and "model" in settings and isinstance(data, Mapping)):
        raise UserError(f"{path} does not carry its config and classes as data, as those from tools/train.py do.")
    weights = checkpoint["state_dict"]
    if not all(isinstance(tensor, Tensor) for tensor in weights.values()):
        raise UserError(f"The state_dict of {path} holds something other than tensors.")
    try:
        config, scope = vetted(settings)
        card = _card(settings, data)
        if miscounting_head(config, card.classes):
            raise UserError(f"num_classes differs from its {len(card.classes)} class names.")
        with limited(locate(path).stat().st_size + _SPARE_WEIGHTS):
            model = _build(config, scope)
    except Exception as error:  # constructors raise anything on arguments that they do not expect
        raise UserError(f"The config in {path} is refused: {error}") from None
    check_fit(model, weights, path)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UserError(f"{path} has weights that are not finite, so it would detect nothing.")
    model.load_state_dict(weights)
    return model, card


def untrained_model(cfg: Config) -> tuple[Any, Card]:
    """The detector of a config that the user trusts, with its first weights and numbers for class names."""
    count = next(node["num_classes"] for node in nested(cfg.model) if "num_classes" in node)
    card = _card(cfg.to_dict(), {"classes": [str(index) for index in range(count)]})
    return _build(cfg.model, cfg.get("default_scope") or "mmrotate"), card


def _card(settings: Mapping[str, Any], data: Mapping[str, Any]) -> Card:
    imgsz = input_size(settings) or data.get("image_side") or _STOCK_SIZE
    return Card.checked(data.get("classes"), imgsz, data.get("image_side") or imgsz, data.get("tiled"))


def _build(config: ConfigDict, scope: str) -> nn.Module:
    with DefaultScope.overwrite_default_scope(scope):
        model = MODELS.build(config)
    if not hasattr(model, "test_step"):
        raise UserError(f"{config.type} is not a detector.")
    model.eval()  # some of OpenMMLab's modules return None from this
    return model
