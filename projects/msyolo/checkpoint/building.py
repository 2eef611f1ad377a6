"""The one way from a checkpoint to a detector. Without a config from the user, nothing in the file may run code."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor

from msyolo.config.channels import set_channels
from msyolo.config.classes import config_classes, set_classes
from msyolo.config.editing import load_config, miscounting_head, nested, scope_of, set_input_size
from msyolo.config.sizing import sizing
from msyolo.errors import UserError
from msyolo.structures import ModelInfo, channels_for
from msyolo.weights import locate

from .file import model_info, read_checkpoint, recorded
from .matching import check_fit, check_settings, without_derived
from .vetting import limited, vetted

_DROPPED_WEIGHTS = 20_000_000
"""Some constructors make layers and then drop them."""


def build_model(cfg: Config) -> Any:
    """The detector of a config that is trusted or vetted, in evaluation mode. It starts from no pretrained file."""
    with DefaultScope.overwrite_default_scope(scope_of(cfg)):
        model = MODELS.build(copy.deepcopy(cfg.model))
    if not hasattr(model, "test_step"):
        raise UserError(f"{cfg.model.type} is not a detector.")
    model.eval()  # some of OpenMMLab's modules return None from this
    return model


def config_info(cfg: Config, known: Mapping[str, Any] | None = None) -> ModelInfo:
    """What is `known` of a model, with the sizing of its config. Unknown classes are the config's, or else numbers."""
    count = next((node["num_classes"] for node in nested(cfg.model) if "num_classes" in node), 1)
    classes = named if len(named := config_classes(cfg)) == count else [str(index) for index in range(count)]
    return model_info({"classes": classes, **(known or {}), **sizing(cfg)})


def fit_config(cfg: Config, checkpoint: Mapping[str, Any], imgsz: int | None = None) -> Config:
    """Give `cfg` the checkpoint's numbers of classes and bands, its voting, and its input size or else `imgsz`."""
    known, trained = recorded(checkpoint["meta"]), checkpoint["meta"].get("settings") or {}
    if any(node.get("vote") is True for node in nested(trained.get("model"))):
        cfg.model.test_cfg = {"vote": True, **(cfg.model.get("test_cfg") or {})}  # a recipe turned it on
    if known.get("classes"):
        set_classes(cfg, known["classes"])
    if known.get("bands"):
        set_channels(cfg, channels_for(known["bands"]))
    if imgsz or ("imgsz" in known and "imgsz" in sizing(cfg)):
        set_input_size(cfg, imgsz or known["imgsz"], ("val_dataloader", "test_dataloader"))
    return cfg


def open_checkpoint(
    path: str | Path, config: str | Path | None = None, imgsz: int | None = None
) -> tuple[Any, ModelInfo, Config | None]:
    """`load_model` for the tools' arguments. It also gives the config, fitted to the checkpoint."""
    checkpoint = read_checkpoint(path)
    cfg = fit_config(load_config(config), checkpoint, imgsz) if config else None
    model, info = load_model(path, cfg, checkpoint)
    return model, info.resized(imgsz), cfg


def load_model(
    path: str | Path, cfg: Config | None = None, checkpoint: Mapping[str, Any] | None = None
) -> tuple[Any, ModelInfo]:
    """The detector in a checkpoint, on the CPU and in evaluation mode, and what it says of itself.

    Args:
        cfg: A config that the user trusts, after `fit_config`. It builds the model in place of the checkpoint's own.
        checkpoint: The file's contents, if it has been read already.
    """
    checkpoint = checkpoint or read_checkpoint(path)
    weights, meta = checkpoint["state_dict"], checkpoint["meta"]
    known, settings = recorded(meta), meta.get("settings")
    if not all(isinstance(tensor, Tensor) for tensor in weights.values()):
        raise UserError(f"The state_dict of {path} holds something other than tensors.")
    has_config = isinstance(settings, Mapping) and "model" in settings
    if cfg is not None:
        if has_config:
            check_settings(settings["model"], cfg.model, path)
        model, info = build_model(cfg), config_info(cfg, known)
    elif has_config:
        model, info = _build_untrusted(settings, known, path)
    else:
        raise UserError(f"{path} does not carry its config as data, as those from tools/train.py do. Give --config.")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UserError(f"{path} has weights that are not finite, so it would detect nothing.")
    with without_derived(model, weights) as weights:
        check_fit(model, weights, path)
        model.load_state_dict(weights)
    return model, info


def _build_untrusted(settings: Mapping[str, Any], known: Mapping[str, Any], path: str | Path) -> tuple[Any, ModelInfo]:
    try:
        (config, scope), info = vetted(settings), model_info(known)
        if miscounting_head(config, info.classes):
            raise UserError(f"num_classes differs from its {len(info.classes)} class names.")
        with limited(locate(path).stat().st_size + _DROPPED_WEIGHTS):
            return build_model(Config({"model": config, "default_scope": scope})), info
    except Exception as error:  # constructors raise anything on arguments that they do not expect
        advice = "If you trust the config file that it was trained with, give that with --config."
        raise UserError(f"The config in {path} is refused: {error}\n{advice}") from None
