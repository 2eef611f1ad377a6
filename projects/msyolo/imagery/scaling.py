"""Scaling and padding pixels. A model must meet the same in training, testing and prediction."""

from typing import Any

import cv2
from numpy.typing import NDArray

GREY = 114


def scaled(pixels: NDArray[Any], ratio: float) -> NDArray[Any]:
    """(H, W, 3) with both sides times `ratio`; the same array if that changes neither."""
    size = tuple(max(round(side * ratio), 1) for side in pixels.shape[1::-1])
    if size == pixels.shape[1::-1]:
        return pixels
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if ratio < 1 else cv2.INTER_LINEAR)


def padded(pixels: NDArray[Any], side: int) -> NDArray[Any]:
    """(H, W, 3) -> (side, side, 3), grey at the right and bottom, so that a small image keeps its scale."""
    bottom, right = side - pixels.shape[0], side - pixels.shape[1]
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(GREY,) * 3)
