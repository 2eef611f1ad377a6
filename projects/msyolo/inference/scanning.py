"""Images of any size through a model, a batch of windows at a time. Every detection that msyolo reports passes here."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from msyolo.errors import UserError
from msyolo.formats.areas import centred_in
from msyolo.geometry.tiles import merge_tiles
from msyolo.imagery.bands import viewable
from msyolo.imagery.raster import Raster
from msyolo.imagery.scaling import Input, padded
from msyolo.structures import Detections
from msyolo.tiling.rule import Tiling

_OVERVIEW_SIDE = 4096
_NOTHING = Detections(np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, np.int64))


class Scan:
    """One image on its way: its `size`, its `windows` (T, 4), what is `found` in each, and a BGR `overview`."""

    def __init__(self, raster: Raster, tiling: Tiling, pictured: bool) -> None:
        self.size = raster.width, raster.height
        self.windows, self._area = tiling.windows(*self.size), tiling.area
        if not len(self.windows):
            raise UserError("The area lies outside the image. Give it in the image's pixels.")
        self.found = [_NOTHING] * len(self.windows)
        scale = min(_OVERVIEW_SIDE / max(self.size), 1) * pictured
        self.overview = np.zeros((*(max(round(side * scale), 1) for side in self.size[::-1]), 3), np.uint8)

    def merged(self) -> Detections:
        """In the image's pixels, best first. With an area, only those that are centred in it."""
        found = self._joined()
        return found if self._area is None else centred_in(found, self._area)

    def _joined(self) -> Detections:
        if len(self.found) == 1:
            found = self.found[0].take(np.argsort(-self.found[0].scores, kind="stable"))
            return replace(found, polygons=found.polygons.astype(np.float64) + self.windows[0, :2])
        return Detections(*merge_tiles(self.windows, self.found))

    def paint(self, window: NDArray[np.int64], pixels: NDArray[np.uint8]) -> None:
        factors = np.tile(np.divide(self.overview.shape[1::-1], self.size), 2)
        x1, y1, x2, y2 = (window * factors).round().astype(int).tolist()
        if x1 < x2 and y1 < y2:
            self.overview[y1:y2, x1:x2] = _shrunk(pixels, x2 - x1, y2 - y1)


class _Window(NamedTuple):
    scan: Scan
    place: int
    input: Input | None  # None where it holds no data
    valid: NDArray[np.bool_] | None


def scan_images(
    rasters: Iterable[Raster],
    tiling: Tiling,
    to_input: Callable[[NDArray[np.uint8]], Input],
    detect: Callable[[np.ndarray], list[Detections]],
    batch: int,
    pictured: bool,
) -> Iterator[Scan]:
    """The finished `Scan` of each raster in turn. A thread reads the next windows while the model works on these."""
    windows = _read(rasters, tiling, to_input, pictured)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(list, itertools.islice(windows, batch))
        while read := coming.result():
            coming = reader.submit(list, itertools.islice(windows, batch))
            _run(read, detect)
            yield from (window.scan for window in read if window.place == len(window.scan.windows) - 1)


def _read(
    rasters: Iterable[Raster], tiling: Tiling, to_input: Callable[[NDArray[np.uint8]], Input], pictured: bool
) -> Iterator[_Window]:
    """The windows that hold data, and each image's last one."""
    for raster in rasters:
        scan = Scan(raster, tiling, pictured)
        count = len(scan.windows)
        for place, window in enumerate(tqdm(scan.windows, unit="tile", leave=False, disable=count < 50 or None)):
            pixels, valid = raster.read_masked(window.tolist())
            if pixels.any():  # no-data is black
                if pictured:
                    scan.paint(window, viewable(pixels))
                pixels = pixels if tiling.is_whole(*scan.size) else padded(pixels, tiling.side, tiling.side)
                yield _Window(scan, place, to_input(pixels), valid)
            elif place == count - 1:
                yield _Window(scan, place, None, None)


def _run(windows: Sequence[_Window], detect: Callable[[np.ndarray], list[Detections]]) -> None:
    """Only equal sizes share a batch, so that no image affects another's padding."""
    groups = defaultdict(list)
    for window in windows:
        if window.input:
            groups[window.input[0].shape].append((window, *window.input))
    for group in groups.values():
        for (window, _, factors), found in zip(group, detect(np.stack([each[1] for each in group])), strict=True):
            found = replace(found, polygons=found.polygons / factors)
            window.scan.found[window.place] = found if window.valid is None else _on_data(found, window.valid)


def _shrunk(pixels: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    """By halves, for which OpenCV's averaging is over ten times faster than for any other ratio."""
    while pixels.shape[0] >= 2 * height and pixels.shape[1] >= 2 * width:
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (width, height))


def _on_data(found: Detections, valid: NDArray[np.bool_]) -> Detections:
    """Drop the boxes that lie mostly on no-data, judged at 5x5 points each, so that a dropped pixel hides nothing."""
    u, v = np.meshgrid(*[np.linspace(0.1, 0.9, 5)] * 2)
    weights = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], -1).reshape(-1, 4)
    points = (weights @ found.polygons).astype(int).clip(0, np.subtract(valid.shape[::-1], 1))
    return found.take(valid[points[..., 1], points[..., 0]].mean(1) >= 0.5)
