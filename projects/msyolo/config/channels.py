"""Giving any detector's config an input of other than three channels."""

import statistics

from mmengine import Config
from mmengine.registry import MODELS

from msyolo.errors import UserError
from msyolo.registry import signature_of

from .editing import kind, scope_of

_PREPROCESSOR = "msyolo.BatchPreprocessor"


def takes_any_channels(cfg: Config) -> bool:
    if kind(cfg.model.get("data_preprocessor") or {}) not in ("DetDataPreprocessor", "BatchPreprocessor"):
        return False
    with MODELS.switch_scope_and_registry(cfg.model.get("_scope_") or scope_of(cfg)) as models:
        backbone = models.get(cfg.model.backbone.type) or object  # building refuses an unknown one
    inits = (vars(each)["__init__"] for each in backbone.__mro__[:-1] if "__init__" in vars(each))
    return any("in_channels" in signature_of(init).parameters for init in inits)


def set_channels(cfg: Config, channels: int) -> None:
    """Set the width of the stem, and normalise every channel alike."""
    backbone = cfg.model.get("backbone", {})
    if channels == 3 and (backbone.get("in_channels", 3) == 3 or not takes_any_channels(cfg)):
        return
    if not takes_any_channels(cfg):
        raise UserError(
            f"{channels} bands need a backbone that takes in_channels, after a DetDataPreprocessor. "
            f"With this config's {kind(backbone)}, give --bands one band or three."
        )
    backbone.in_channels = channels
    if backbone.get("init_cfg") and "frozen_stages" in backbone:
        backbone.frozen_stages = -1  # the stem has new bands to learn
    preprocessor = cfg.model.data_preprocessor
    preprocessor.type = _PREPROCESSOR
    for key in filter(preprocessor.get, ("mean", "std")):
        preprocessor[key] = [statistics.fmean(preprocessor[key])]
