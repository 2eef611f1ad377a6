"""Pixels of any depth and band count as 8-bit BGR, one window at a time, under one stretch for the whole scene."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from msyolo.errors import UserError

MAX_PIXELS = 170_000_000
"""The most that is decoded at once: just under the size at which Pillow refuses a file."""

_STRIP_PIXELS = 2**24
_SAMPLE = 2**20  # pixels that set the stretch, and pixels in each piece of a pass over the scene

Window = tuple[int, int, int, int]
"""x1, y1, x2, y2 in pixels, where x2 and y2 are just outside."""

Layers = tuple[NDArray[Any], NDArray[np.bool_] | None]
"""Stored values (H, W, 1 or 3) in RGB order, and where a mask or alpha band shows them (H, W), if there is one."""


class Raster(ABC):
    """An image that is read by windows. 8-bit values pass unchanged, other types are stretched, and no-data is black.

    Args:
        name: What to call the image in an error.
        colours: Each band's meaning, where "red", "green", "blue" and "alpha" count.
        bands: One band for grey or three for red, green and blue, counted from 1. By default, `colours` decides.

    Attributes:
        stretch: Set it to the values that become 0 and 255, in place of the image's own percentiles.
    """

    stretch: tuple[float, float] | None = None

    def __init__(
        self,
        name: str,
        width: int,
        height: int,
        colours: Sequence[str],
        bands: Sequence[int] | None,
        nodata: Any = None,
    ) -> None:
        self.name, self.width, self.height, self._nodata = name, width, height, nodata
        self._bands = _default_bands(colours) if bands is None else [band - 1 for band in bands]
        if len(self._bands) not in (1, 3) or not all(band in range(len(colours)) for band in self._bands):
            raise UserError(f"{name}: choose one or three bands from 1 to {len(colours)}, not {list(bands or ())}.")
        # Near infrared is often marked as alpha by mistake. Whoever picks that band knows better.
        alphas = [band for band, colour in enumerate(colours) if colour == "alpha" and band not in self._bands]
        self._alpha = alphas[0] if alphas else None
        self._block_width = width

    @abstractmethod
    def _fetch(self, window: Window) -> Layers:
        """The chosen bands inside `window`."""

    def layers(self, window: Sequence[int] | None = None) -> Layers:
        """What is stored inside `window`, or in the whole image, with no stretch."""
        x1, y1, x2, y2 = (0, 0, self.width, self.height) if window is None else map(int, window)
        if not (0 <= x1 < x2 <= self.width and 0 <= y1 < y2 <= self.height):
            raise UserError(f"{self.name}: the window {x1, y1, x2, y2} leaves the {self.width}x{self.height} image.")
        if (x2 - x1) * (y2 - y1) > MAX_PIXELS:
            raise UserError(f"{self.name}: the image declares more than {MAX_PIXELS:,} pixels. Cut it into tiles.")
        values, shown = self._fetch((x1, y1, x2, y2))
        return np.abs(values) if values.dtype.kind == "c" else values, shown

    def read(self, window: Sequence[int] | None = None) -> NDArray[np.uint8]:
        """The window x1, y1, x2, y2, or the whole image, as (H, W, 3) BGR."""
        return self.read_masked(window)[0]

    def strips(self) -> Iterator[NDArray[np.uint8]]:
        """The whole image as `read` gives it, from top to bottom, in pieces of bounded size."""
        rows = max(_STRIP_PIXELS // self.width, 1)
        for top in range(0, self.height, rows):
            yield self.read((0, top, self.width, min(top + rows, self.height)))

    def read_masked(self, window: Sequence[int] | None = None) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
        """As `read`, and where the pixels hold data (H, W), which is None where the image has no notion of no-data."""
        values, valid = self.layers(window)
        if values.dtype != np.uint8:
            usable = self._usable(values, valid)
            # Zero in every band is the usual undeclared fill around a scene.
            valid = np.asarray((usable & (values != 0) if self._nodata is None else usable).any(-1))
            values = _stretch(values, usable, *(self.stretch or self._limits))
        elif self._nodata is not None:
            valid = np.asarray(self._usable(values, valid).any(-1))
        pixels = np.asarray(_to_bgr(values), np.uint8)
        if valid is not None and not valid.all():
            pixels[~valid] = 0
        return pixels, valid

    def _usable(self, values: NDArray[Any], shown: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
        """(H, W, bands): the values that are finite, are not the no-data value and are not masked."""
        usable = np.isfinite(values)
        if self._nodata is not None:
            with np.errstate(over="ignore"):  # a float32 file may declare float64's lowest number
                usable &= values != self._nodata
        if shown is not None:
            usable &= shown[..., None]
        return usable

    def _scan(self, step: int) -> Iterator[NDArray[Any]]:
        """The usable values but zero, at every `step`th row and column, piece by piece in the order they are stored."""
        across = min(max(self._block_width, math.isqrt(_SAMPLE)), self.width)
        down = max(_SAMPLE // across, 1)
        for y in range(0, self.height, down):
            for x in range(0, self.width, across):
                values, shown = self.layers((x, y, min(x + across, self.width), min(y + down, self.height)))
                grid = np.s_[-y % step :: step, -x % step :: step]
                values = values[grid]
                yield values[self._usable(values, None if shown is None else shown[grid]) & (values != 0)]

    @cached_property
    def _limits(self) -> tuple[float, float]:
        """The values that become 0 and 255: the 0.5th and 99.5th percentile, over all bands so that colours keep."""
        sample = np.concatenate(list(self._scan(math.ceil(math.sqrt(self.width * self.height / _SAMPLE)))))
        low, high = np.percentile(sample.astype(np.float64), (0.5, 99.5)) if sample.size else (0, 0)
        if low == high:  # a few targets on a flat ground, which the sample may have missed
            extremes = np.array([(values.min(initial=0), values.max(initial=0)) for values in self._scan(1)])
            low, high = extremes.min(), extremes.max()
        return (float(low), float(high)) if low < high else (0.0, 1.0)


class ArrayRaster(Raster):
    """An image in memory, (H, W) or (H, W, bands). With `alpha`, its last band is opacity. It may be masked."""

    def __init__(
        self, values: NDArray[Any], bands: Sequence[int] | None = None, name: str = "The array", alpha: bool = False
    ) -> None:
        bands_first = values.ndim == 3 and values.shape[2] > max(values.shape[0], 4)
        if values.ndim not in (2, 3) or not values.size or bands_first or values.dtype.kind not in "uifc":
            raise UserError(
                f"{name} must hold numbers as (height, width) or (height, width, bands), "
                f"not {values.dtype} as {values.shape}."
            )
        self._values = np.atleast_3d(np.asarray(values))
        self._masked = np.atleast_3d(np.ma.getmaskarray(values)) if np.ma.is_masked(values) else None
        height, width, count = self._values.shape
        super().__init__(name, width, height, [""] * (count - alpha) + ["alpha"] * alpha, bands)

    def _fetch(self, window: Window) -> Layers:
        x1, y1, x2, y2 = window
        values = self._values[y1:y2, x1:x2]
        shown = None if self._alpha is None else values[..., self._alpha] > 0
        if self._masked is not None:
            shown = np.asarray(~self._masked[y1:y2, x1:x2, self._bands].all(-1))
        return values if self._bands == list(range(values.shape[2])) else values[..., self._bands], shown


def _stretch(values: NDArray[Any], usable: NDArray[np.bool_], low: float, high: float) -> NDArray[np.uint8]:
    with np.errstate(over="ignore"):  # no-data may be the lowest float
        scaled = np.subtract(values, low, dtype=np.promote_types(values.dtype, np.float32))
        scaled *= 255 / (high - low)
    np.copyto(scaled, 0, where=~usable)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _to_bgr(values: NDArray[np.uint8]) -> NDArray[Any]:
    """GDAL gives one band after another, which OpenCV interleaves far faster than NumPy does."""
    if values.shape[2] == 3 and values.strides[1:] == (3, 1):
        return cv2.cvtColor(values, cv2.COLOR_RGB2BGR)
    return cv2.merge([values[..., band % values.shape[2]] for band in (2, 1, 0)])


def _default_bands(colours: Sequence[str]) -> list[int]:
    """The bands marked red, green and blue; or else the first three; or else the first as grey. Counted from 0."""
    if {"red", "green", "blue"} <= set(colours):
        return [colours.index(colour) for colour in ("red", "green", "blue")]
    bands = [band for band, colour in enumerate(colours) if colour != "alpha"] or [0]
    return bands[:3] if len(bands) >= 3 else bands[:1]
