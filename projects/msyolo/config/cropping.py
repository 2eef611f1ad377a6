"""Making any detector's config train on crops."""

from typing import Any

from mmengine import Config, ConfigDict

from msyolo.errors import UserError

from .editing import kind, nested, output_size

_FOCUS = 0.75
"""The share of crops that are drawn around an object. The rest show background, and keep false alarms down."""


def set_crop(cfg: Config, side: int) -> None:
    """Cut each training image to `side` px, once the pipeline has scaled it. Testing stays on whole images."""
    size = output_size(cfg.train_dataloader)
    if size and side > size:
        raise UserError(f"--crop {side} is larger than the input of {size} px. Lower it, or raise --imgsz.")
    # A hook may hold a later pipeline.
    for node in nested([cfg.train_dataloader, cfg.get("custom_hooks")]):
        for key in filter(node.get, ("pipeline", "switch_pipeline")):
            node[key] = _cropping(list(node[key]), side)
    if cfg.model.get("crop_size"):  # H2RBox cuts each batch to this size
        cfg.model.crop_size = (side, side)


def _cropping(steps: list[Any], side: int) -> list[Any]:
    ready = [
        place for place, step in enumerate(steps) if output_size(step) or kind(step).startswith(("Load", "ConvertMask"))
    ]
    if not ready:
        return steps
    last = ready[-1]
    if kind(steps[last]) != "MosaicAffine":
        steps.insert(last := last + 1, ConfigDict(type="msyolo.MosaicAffine", mosaic=0.0, scale=0.0))
    steps[last].crop = side
    steps[last].setdefault("focus", _FOCUS)
    for step in steps[last:]:
        if kind(step) == "Pad" and step.get("size"):
            step.size = (side, side)
    return steps
