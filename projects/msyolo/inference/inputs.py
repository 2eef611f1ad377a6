"""The images that a program holds in memory, in the forms that `Detector` reads."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from msyolo.errors import UserError


def also_lists(call: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method for one image take a list, or a tensor (B, bands, H, W), and give a list of its results."""

    @wraps(call)
    def each(self: Any, image: Any, *args: Any, **options: Any) -> Any:
        if isinstance(image, list | tuple) or (isinstance(image, torch.Tensor) and image.ndim == 4):
            return [call(self, one, *args, **options) for one in image]
        return call(self, image, *args, **options)

    return each


def as_array(image: Any, raw: bool) -> Any:
    """A Pillow image or a tensor as an array (H, W) or (H, W, bands). Anything else is left as it is.

    With `raw`, a float tensor holds a sensor's own values. Otherwise it holds 8-bit values over 255, as in torchvision.
    """
    if isinstance(image, Image.Image):
        return _from_pillow(image)
    return _from_tensor(image.detach().cpu(), raw) if isinstance(image, torch.Tensor) else image


def _from_pillow(image: Image.Image) -> np.ndarray:
    """As its file would be read: upright, and with what is transparent as no-data."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "L" else image.convert("RGB"))
    values = np.asarray(image.convert("RGBA"))
    return np.ma.array(values[..., :3], mask=np.repeat(values[..., 3:] == 0, 3, 2))


def _from_tensor(tensor: torch.Tensor, raw: bool) -> np.ndarray:
    if tensor.ndim not in (2, 3) or (tensor.ndim == 3 and tensor.shape[2] <= 4 < tensor.shape[0]):
        raise UserError(f"A tensor must be (bands, height, width) or (height, width), not {tuple(tensor.shape)}.")
    if tensor.is_floating_point():
        tensor = tensor.float()
        if not raw:
            tensor = (tensor * 255).round()
            if not ((tensor >= 0) & (tensor <= 255)).all():
                raise UserError(
                    "A float tensor must hold values from 0 to 1, and must not be normalised. "
                    "Give a sensor's own values as a NumPy array (height, width, bands), which is stretched."
                )
            tensor = tensor.to(torch.uint8)
    return (tensor.permute(1, 2, 0) if tensor.ndim == 3 else tensor).contiguous().numpy()
