"""What a config's test pipeline does to pixels, in the terms of `ModelInfo`."""

from collections.abc import Mapping
from typing import Any

from .editing import kind, nested, output_size

SIZING: dict[str, Any] = {"resize": "none", "aspect": 1.0, "pad": None, "own_steps": ()}
"""The entries besides `imgsz` that a pipeline decides, for one that leaves pixels as they are."""

_NOT_ON_PIXELS = ("Load", "Convert", "FilterAnnotations", "PackDetInputs")
_RESIZE_ARGUMENTS = {"type", "_scope_", "scale", "keep_ratio", "clip_object_border"}
_FIX_SHAPE_ARGUMENTS = _RESIZE_ARGUMENTS | {"width", "height"}


def pixel_steps(settings: Mapping[str, Any]) -> list[Any]:
    """The steps of a config's test pipeline, or else its validation pipeline, that change the image."""
    loader = settings.get("test_dataloader") or settings.get("val_dataloader")
    steps: list[Any] = next((node["pipeline"] for node in nested(loader) if "pipeline" in node), [])
    return [step for step in steps if step.get("size") or not kind(step).startswith(_NOT_ON_PIXELS)]


def sizing(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `SIZING` entries, and `imgsz` if the config resizes. With no test pipeline, training's size counts."""
    if not (settings.get("test_dataloader") or settings.get("val_dataloader")):
        size = output_size(settings.get("train_dataloader"))
        return SIZING | ({"resize": "area", "imgsz": size} if size else {})
    steps = pixel_steps(settings)
    found: dict[str, Any] = SIZING | ({"imgsz": size} if (size := output_size(steps)) else {})
    for step in steps:
        name, is_first, is_square = kind(step), step is steps[0], step.get("width") == step.get("height")
        if is_first and name == "LoadSample":
            found["resize"] = "area"
        elif is_first and name == "Resize" and step.keys() <= _RESIZE_ARGUMENTS:
            width, height = step["scale"] if isinstance(step["scale"], list | tuple) else (1, 1)
            found.update(resize="bilinear" if step.get("keep_ratio") else "stretch", aspect=width / height)
        elif is_first and name == "FixShapeResize" and step.keys() <= _FIX_SHAPE_ARGUMENTS and is_square:
            found.update({"resize": "bilinear", "pad": 0} if step.get("keep_ratio") else {"resize": "stretch"})
        elif name == "Pad" and (grey := _grey(step)) is not None:
            # The model pads to a multiple of 32 by itself.
            found["pad"] = grey if step.get("size") and not is_first else None
        else:
            found["own_steps"] += (name,)
    return found


def _grey(pad: Mapping[str, Any]) -> int | None:
    value = pad.get("pad_val", 0)
    value = value.get("img", 0) if isinstance(value, Mapping) else value
    levels = set(value) if isinstance(value, list | tuple) else {value}
    return int(levels.pop()) if len(levels) == 1 and pad.get("padding_mode", "constant") == "constant" else None
