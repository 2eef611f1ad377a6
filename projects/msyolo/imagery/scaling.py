"""Scaling and padding pixels. A model must meet the same in training, testing and prediction."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from msyolo.structures import ModelInfo

GREY = 114

Input = tuple[NDArray[Any], tuple[float, float]]
"""A network's input (H, W, channels), and the factors by which x and y were scaled on the way to it."""


def scaled(pixels: NDArray[Any], ratio: float) -> NDArray[Any]:
    """(H, W, channels) with both sides times `ratio`; the same array if that changes neither."""
    size = tuple(max(round(side * ratio), 1) for side in pixels.shape[1::-1])
    if size == pixels.shape[1::-1]:
        return pixels
    if ratio < 1 and pixels.shape[2] > 4:  # OpenCV averages at most four channels
        return np.dstack([scaled(pixels[..., first : first + 4], ratio) for first in range(0, pixels.shape[2], 4)])
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if ratio < 1 else cv2.INTER_LINEAR)


def padded(pixels: NDArray[Any], width: int, height: int, grey: int = GREY) -> NDArray[Any]:
    """(H, W, channels) -> (height, width, channels), grey at the right and bottom, so that it keeps its scale."""
    bottom, right = max(height - pixels.shape[0], 0), max(width - pixels.shape[1], 0)
    if not bottom and not right:
        return pixels
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(grey,) * 4)


def network_input(pixels: NDArray[Any], info: ModelInfo) -> Input:
    """An image (H, W, channels) at the size that a model takes. "bilinear" and "stretch" are mmcv's `Resize`."""
    height, width = pixels.shape[:2]
    box = round(info.imgsz * min(info.aspect, 1)), round(info.imgsz / max(info.aspect, 1))
    ratio = min(max(box) / max(width, height), min(box) / min(width, height))
    if info.resize == "area":
        pixels = scaled(pixels, ratio)
    elif info.resize != "none":
        fitted = max(int(width * ratio + 0.5), 1), max(int(height * ratio + 0.5), 1)
        pixels = cv2.resize(pixels, box if info.resize == "stretch" else fitted)
    factors = pixels.shape[1] / width, pixels.shape[0] / height
    return pixels if info.pad is None else padded(pixels, *box, info.pad), factors
