"""The widths and strides of a model's maps, measured on a blank image."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from msyolo.errors import UserError

from .backbones import YOLO11Backbone, YOLOv8Backbone
from .necks import PlusNeck, YOLO11Neck, YOLOv8Neck
from .timm_backbone import TIMMBackbone

_SIDE = 256  # which tells strides apart up to itself
_MAX_CHANNELS = 1024


def blank_image(backbone: Mapping[str, Any]) -> Tensor:
    """(1, C, 256, 256), with the channels that the config of a `backbone` gives it."""
    channels = backbone.get("in_channels", backbone.get("in_chans", 3))
    if channels not in range(1, _MAX_CHANNELS + 1):
        raise UserError(f"The backbone's in_channels is {channels}, but must be from 1 to {_MAX_CHANNELS}.")
    return torch.zeros(1, channels, _SIDE, _SIDE)


@torch.no_grad()
def trial(part: nn.Module, inputs: Any) -> Sequence[Tensor]:
    """The maps that a backbone or a neck gives. No statistic moves."""
    training, name = part.training, type(part).__name__
    part.eval()
    try:
        maps = part(inputs)
    except (AssertionError, IndexError, RuntimeError, ValueError) as error:
        given = tuple(inputs.shape) if isinstance(inputs, Tensor) else [tuple(each.shape) for each in inputs]
        raise UserError(f"{name} fails on a trial input of shape {given}: {error!r}") from error
    part.train(training)
    if not isinstance(maps, list | tuple) or not all(isinstance(each, Tensor) and each.ndim == 4 for each in maps):
        raise UserError(f"{name} must return a tuple of maps (B, C, H, W), the finest first.")
    return maps


def widths(maps: Sequence[Tensor]) -> list[int]:
    return [each.shape[1] for each in maps]


def strides(maps: Sequence[Tensor]) -> list[int]:
    """Of maps that come from `blank_image`."""
    return [round(_SIDE / each.shape[3]) for each in maps]


def check_strides(part: str, given: Sequence[Any], real: Sequence[int]) -> None:
    """A head with other strides than its maps' would train, and put every box in the wrong place."""
    given = [each[0] if isinstance(each, list | tuple) else each for each in given]
    if given != list(real):
        raise UserError(f"{part} has the strides {given}, but its maps have {list(real)}. Set those in the config.")


def check_stock_heads(model: Any, backbone: Mapping[str, Any]) -> None:
    """Refuse OpenMMLab's heads on our maps unless their strides fit. `backbone` is the model's config for it."""
    if not any(
        isinstance(each, YOLO11Backbone | YOLOv8Backbone | TIMMBackbone | YOLO11Neck | YOLOv8Neck | PlusNeck)
        for each in model.modules()
    ):
        return
    maps = trial(model.backbone, blank_image(backbone))
    real = strides(trial(model.neck, maps) if model.with_neck else maps)
    for name, part in model.named_modules():
        if name.startswith(("backbone", "neck")):
            continue
        if hasattr(part, "featmap_strides"):  # a RoI extractor may leave the coarsest maps out
            check_strides(f"model.{name}", part.featmap_strides, real[: len(part.featmap_strides)])
        elif given := getattr(getattr(part, "prior_generator", part), "strides", None):
            check_strides(f"model.{name}", given, real)
