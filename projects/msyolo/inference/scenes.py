"""An image of any size through a model, one batch of windows at a time."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from msyolo.geometry.tiles import merge_tiles
from msyolo.imagery.raster import Raster
from msyolo.structures import Detections
from msyolo.tiling.cutting import WHOLE_UP_TO

_OVERVIEW_SIDE = 4096
_NOTHING = Detections(np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, np.int64))

_Tile = tuple[int, NDArray[np.uint8], NDArray[np.bool_] | None]
"""A window's index, its pixels, and where they hold data."""


def is_scene(raster: Raster, image_side: int) -> bool:
    """Whether shrinking the image whole would leave its objects much smaller than those of training."""
    return max(raster.width, raster.height) > WHOLE_UP_TO * image_side


def detect_in_windows(
    raster: Raster,
    windows: NDArray[np.int64],
    predict: Callable[[Sequence[NDArray[np.uint8]]], list[Detections]],
    batch: int,
) -> tuple[Detections, NDArray[np.uint8]]:
    """The merged detections in `windows` (T, 4), best first, and a BGR overview of the pixels that were read."""
    scale = min(_OVERVIEW_SIDE / max(raster.width, raster.height), 1)
    overview = np.zeros((max(round(raster.height * scale), 1), max(round(raster.width * scale), 1), 3), np.uint8)
    found = [_NOTHING] * len(windows)
    bar = tqdm(total=len(windows), unit="tile", leave=False, disable=len(windows) == 1 or None)
    tiles = _tiles(raster, windows, overview)
    waiting: list[_Tile] = []
    # The next windows are read while the model works on these.
    with bar, ThreadPoolExecutor(1) as reader:
        coming = reader.submit(list, itertools.islice(tiles, batch))
        while read := coming.result():
            coming = reader.submit(list, itertools.islice(tiles, batch))
            waiting += [tile for tile in read if tile[1].any()]  # no-data is black
            while len(waiting) >= batch or (waiting and read[-1][0] == len(windows) - 1):
                ready, waiting = waiting[:batch], waiting[batch:]
                for (index, _, valid), each in zip(ready, predict([tile[1] for tile in ready]), strict=True):
                    found[index] = each if valid is None else _on_data(each, valid)
            bar.update(len(read))
    return Detections(*merge_tiles(windows, found)), overview


def _tiles(raster: Raster, windows: NDArray[np.int64], overview: NDArray[np.uint8]) -> Iterator[_Tile]:
    """Read each window, and paint it into `overview`."""
    factors = np.tile(np.divide(overview.shape[1::-1], (raster.width, raster.height)), 2)
    for index, window in enumerate(windows):
        pixels, valid = raster.read_masked(window.tolist())
        x1, y1, x2, y2 = (window * factors).round().astype(int).tolist()
        if x1 < x2 and y1 < y2 and pixels.any():
            overview[y1:y2, x1:x2] = _shrunk(pixels, x2 - x1, y2 - y1)
        yield index, pixels, valid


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
