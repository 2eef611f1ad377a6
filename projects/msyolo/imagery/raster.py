"""Pixels of any depth and band count in 8 bits, one window at a time, under one stretch for the whole scene."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from msyolo.errors import UserError
from msyolo.structures import MAX_BANDS, Stretch

from .bands import bands_note, picture_bands, to_channels
from .stretch import in_words, limits_of, parts, recognise, stretched

MAX_PIXELS = 170_000_000
"""The most that is decoded at once, in up to four bands: just under the size at which Pillow refuses a file."""

_STRIP_PIXELS = 2**24
_SAMPLE = 2**20  # pixels that set the stretch, and pixels in each piece of a pass over the scene
_FILLED_EDGE = 0.2  # the share of an image's outline that fill covers
_FILL_SQUARE = 25  # the side of the least patch of fill among signed values; odd

Window = tuple[int, int, int, int]
"""x1, y1, x2, y2 in pixels, where x2 and y2 are just outside."""

Layers = tuple[NDArray[Any], NDArray[np.bool_] | None]
"""The chosen bands' values (H, W, bands), and which of them are not declared no-data (H, W, 1 or bands), if any is."""


class Raster(ABC):
    """An image that is read by windows. 8-bit values pass unchanged, other types are stretched, and no-data is black.

    Args:
        name: What to call the image in an error.
        colours: Each band's meaning, where "red", "green", "blue" and "alpha" count.

    Attributes:
        bands: Those that are read, counted from 1. Call `choose` before the first read.
        stretch: Set it to overrule what the image's own values suggest.
        dtype: That of the values.
    """

    stretch: Stretch | None = None
    dtype: np.dtype[Any]
    _declares_nodata = False

    def __init__(self, name: str, width: int, height: int, colours: Sequence[str]) -> None:
        self.name, self.width, self.height, self.colours = name, width, height, list(colours)
        self._block_width = width

    def choose(self, bands: Sequence[int] | None) -> None:
        """Read these bands from now on. By default, those that make a picture."""
        self.bands, count = picture_bands(self.colours) if bands is None else list(bands), len(self.colours)
        if not self.bands or not all(band in range(1, count + 1) for band in self.bands):
            raise UserError(f"{self.name}: it has bands 1 to {count}, but {self.bands} are needed. See --bands.")
        if len(self.bands) > MAX_BANDS:
            raise UserError(f"{self.name}: at most {MAX_BANDS} bands are read. Choose some with --bands.")
        # Whoever picks a band that is marked as alpha knows better.
        alphas = [band for band, colour in enumerate(self.colours, 1) if colour == "alpha" and band not in self.bands]
        self._alpha = alphas[0] if alphas else None
        self._weight = math.ceil(len(self.bands) / 4)  # many bands come in smaller pieces

    @abstractmethod
    def _fetch(self, window: Window) -> Layers:
        """The chosen bands inside `window`."""

    def layers(self, window: Sequence[int] | None = None) -> Layers:
        """The values inside `window`, or in the whole image, with no stretch."""
        x1, y1, x2, y2 = (0, 0, self.width, self.height) if window is None else map(int, window)
        if not (0 <= x1 < x2 <= self.width and 0 <= y1 < y2 <= self.height):
            raise UserError(f"{self.name}: the window {x1, y1, x2, y2} leaves the {self.width}x{self.height} image.")
        if (x2 - x1) * (y2 - y1) > (most := MAX_PIXELS // self._weight):
            raise UserError(f"{self.name}: the image declares more than {most:,} pixels. Cut it into tiles.")
        values, shown = self._fetch((x1, y1, x2, y2))
        return np.abs(values) if values.dtype.kind == "c" else values, shown

    def read(self, window: Sequence[int] | None = None) -> NDArray[np.uint8]:
        """The window x1, y1, x2, y2, or the whole image, as (H, W, channels). `bands.py` gives their order."""
        return self.read_masked(window)[0]

    def strips(self) -> Iterator[NDArray[np.uint8]]:
        """The whole image as `read` gives it, from top to bottom, in pieces of bounded size."""
        rows = max(_STRIP_PIXELS // self._weight // self.width, 1)
        for top in range(0, self.height, rows):
            yield self.read((0, top, self.width, min(top + rows, self.height)))

    def read_masked(self, window: Sequence[int] | None = None) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
        """As `read`, and where the pixels hold data (H, W), which is None where the image has no notion of no-data."""
        values, shown = self.layers(window)
        valid = None if shown is None else np.asarray(shown.any(-1))
        if self._is_stretched:
            kind, limits = self._scaling
            usable = _usable(values, shown)
            valid = np.asarray(usable.any(-1))
            # Zero in every band is the usual undeclared fill. Among decibels, it may also be the brightest value.
            if self.dtype != np.uint8 and not self._declares_nodata:
                nonzero = np.asarray((usable & (values != 0)).any(-1))
                if limits[:, 0].max() >= 0:
                    valid = nonzero
                elif (valid != nonzero).any() and self._zeros_reach_the_edge:
                    valid &= ~self._wide_zeros(window)
            values = stretched(values, usable, kind, limits)
        pixels = np.asarray(to_channels(values), np.uint8)
        if valid is not None and not valid.all():
            pixels[~valid] = 0
        return pixels, valid

    def notes(self) -> list[str]:
        """What becomes of the bands and values, unless they are read as a viewer shows them."""
        notes = [bands_note(self.bands, self.colours)]
        if self._is_stretched:
            stretch = self.stretch or (self._scaling[0],)
            notes.append(f"Values are {in_words(stretch)}.")
        return list(filter(None, notes))

    def measurable(self, window: Sequence[int]) -> NDArray[np.float64]:
        """(H, W, bands) with NaN for no-data."""
        return _measurable(*self.layers(window))

    def sample(self, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(N, bands) as `measurable` gives them, on a grid of up to about `count` pixels; and those to their right."""
        step = math.ceil(math.sqrt(self.width * self.height * self._weight / count))
        own, beside = map(np.concatenate, zip(*self._scan(step), strict=True))
        if (own == 0).any() and (not (own < 0).any() or self._zeros_reach_the_edge):  # they may be fill
            own[own == 0] = beside[beside == 0] = np.nan
        return own, beside

    def _scan(self, step: int) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        """`sample` at every `step`th row and column, piece by piece in the order that they are stored."""
        across = min(max(self._block_width, math.isqrt(_SAMPLE)), self.width)
        down = max(_SAMPLE // self._weight // across, 1)
        for y in range(0, self.height, down):
            for x in range(0, self.width, across):
                values, shown = self.layers((x, y, min(x + across + 1, self.width), min(y + down, self.height)))
                rows, columns = np.s_[-y % step :: step], np.arange(-x % step, min(across, self.width - x), step)
                own, beside = (
                    _measurable(values[rows, at], None if shown is None else shown[rows, at])
                    for at in (columns, (columns + 1).clip(max=values.shape[1] - 1))
                )
                yield own.reshape(-1, len(self.bands)), beside.reshape(-1, len(self.bands))

    @property
    def _is_stretched(self) -> bool:
        return self.dtype != np.uint8 or parts(self.stretch)[0] in ("linear", "amplitude")

    @cached_property
    def _scaling(self) -> tuple[str, NDArray[np.float64]]:
        """The kind of the values, and their limits (1 or bands, 2). An image's own are shared, so that colours keep."""
        kind, limits = parts(self.stretch)
        if len(limits) not in (0, 1, len(self.bands)):
            raise UserError(
                f"{self.name}: the stretch is for {len(limits)} bands, but {len(self.bands)} are read. See --stretch."
            )
        if len(limits):
            return kind or "linear", limits
        sample, neighbours = self.sample(_SAMPLE)
        kind = kind or recognise(sample, neighbours, self.dtype.kind == "f")
        low, high = limits_of(sample, kind)
        if low == high:  # a few targets on a flat ground, which the sample may have missed
            extremes = np.array(
                [pick.reduce(own, None, initial=0) for own, _ in self._scan(1) for pick in (np.fmin, np.fmax)]
            )
            low, high = extremes.min(), extremes.max()
        return kind, np.array([(low, high) if low < high else (0.0, 1.0)])

    @cached_property
    def _zeros_reach_the_edge(self) -> bool:
        width, height = self.width, self.height
        edges = [(0, 0, width, 1), (0, height - 1, width, height)]
        for top in range(0, height, 256):  # a column in one piece would hold every strip of a file in memory
            edges += [(x, top, x + 1, min(top + 256, height)) for x in (0, width - 1)]
        zeros = sum(int((self.layers(edge)[0] == 0).all(-1).sum()) for edge in edges)
        return zeros >= _FILLED_EDGE * 2 * (width + height)

    def _wide_zeros(self, window: Sequence[int] | None) -> NDArray[np.bool_]:
        """The pixels (H, W) in a square of zeros, which may reach outside the image. Clipped targets are narrower."""
        size, reach = (self.width, self.height), _FILL_SQUARE - 1
        wanted = np.add((0, 0, *size) if window is None else window, (-reach, -reach, reach, reach))
        there = wanted.clip(0, size * 2)
        left, top, right, bottom = abs(wanted - there)
        values, _ = self._fetch(tuple(there.tolist()))
        zeros = np.pad((values == 0).all(-1), ((top, bottom), (left, right)), constant_values=True)
        opened = cv2.morphologyEx(zeros.view(np.uint8), cv2.MORPH_OPEN, np.ones((_FILL_SQUARE,) * 2, np.uint8))
        return np.asarray(opened[reach:-reach, reach:-reach] > 0)


class ArrayRaster(Raster):
    """An image in memory, (H, W) or (H, W, bands). With `alpha`, its last band is opacity. It may be masked."""

    def __init__(
        self, values: NDArray[Any], bands: Sequence[int] | None = None, name: str = "The array", alpha: bool = False
    ) -> None:
        bands_first = values.ndim == 3 and values.shape[2] > max(values.shape[0], 4, len(bands or ()))
        if values.ndim not in (2, 3) or not values.size or bands_first or values.dtype.kind not in "uifc":
            raise UserError(
                f"{name} must hold numbers as (height, width) or (height, width, bands), "
                f"not {values.dtype} as {values.shape}."
            )
        self._values, self.dtype = np.atleast_3d(np.asarray(values)), values.dtype
        self._masked = np.atleast_3d(np.ma.getmaskarray(values)) if np.ma.is_masked(values) else None
        height, width, count = self._values.shape
        super().__init__(name, width, height, [""] * (count - alpha) + ["alpha"] * alpha)
        self.choose(bands)

    def _fetch(self, window: Window) -> Layers:
        x1, y1, x2, y2 = window
        values, chosen = self._values[y1:y2, x1:x2], [band - 1 for band in self.bands]
        shown = None if self._alpha is None else values[..., [self._alpha - 1]] > 0
        if self._masked is not None:
            shown = ~self._masked[y1:y2, x1:x2, chosen]
        return values if chosen == list(range(values.shape[2])) else values[..., chosen], shown


def _usable(values: NDArray[Any], shown: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    return np.isfinite(values) if shown is None else np.isfinite(values) & shown


def _measurable(values: NDArray[Any], shown: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    return np.where(_usable(values, shown), values.astype(np.float64), np.nan)
