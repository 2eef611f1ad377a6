"""Which bands are read, and how they lie in memory.

Pixels are (H, W, channels), with the chosen bands in reverse. So red, green and blue lie as OpenMMLab's BGR, and one
flip gives any number of bands back in their order. A single band is repeated three times.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_RGB = ("red", "green", "blue")


def data_bands(colours: Sequence[str]) -> list[int]:
    """Every band but alpha, counted from 1. Any that are marked red, green and blue come first."""
    first = [colours.index(colour) + 1 for colour in _RGB] if set(_RGB) <= set(colours) else []
    return first + [band for band, colour in enumerate(colours, 1) if colour != "alpha" and band not in first] or [1]


def picture_bands(colours: Sequence[str]) -> list[int]:
    """The bands marked red, green and blue; or else the first three; or else the first as grey."""
    bands = data_bands(colours)
    return bands[:3] if len(bands) >= 3 else bands[:1]


def bands_note(used: Sequence[int], colours: Sequence[str]) -> str:
    """Which bands are used and left. It is empty for a grey or colour image that is read as a viewer shows it."""
    present = data_bands(colours)
    if list(used) == present and len(used) in (1, 3):
        return ""
    left = [
        f"{band}{' (alpha)' * (colour == 'alpha')}" for band, colour in enumerate(colours, 1) if band not in used
    ] or ["none"]
    return f"Bands used: {' '.join(map(str, used))} of {len(colours)}; left out: {' '.join(left)}."


def to_channels(values: NDArray[np.uint8]) -> NDArray[Any]:
    """From (H, W, bands). GDAL gives one band after another, which OpenCV interleaves far faster than NumPy does."""
    count = values.shape[2]
    if count == 3 and values.strides[1:] == (3, 1):
        return cv2.cvtColor(values, cv2.COLOR_RGB2BGR)
    return cv2.merge([values[..., band] for band in ((0, 0, 0) if count == 1 else reversed(range(count)))])


def viewable(pixels: NDArray[Any]) -> NDArray[Any]:
    """(H, W, channels) -> BGR (H, W, 3) of the first three bands. Two bands show as red and cyan."""
    return np.ascontiguousarray(pixels[..., [0, 0, 1]] if pixels.shape[2] == 2 else pixels[..., -3:])


def repeated(pixels: NDArray[Any], channels: int) -> NDArray[Any]:
    """(H, W, 3) -> (H, W, channels), to time or count a model on a picture."""
    return pixels if pixels.shape[2] == channels else pixels.take(range(channels), 2, mode="wrap")
