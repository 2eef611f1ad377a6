"""A trained detector for images and whole scenes."""

import io
import os
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from msyolo.defaults import SCORE_THR
from msyolo.errors import UserError
from msyolo.geometry.tiles import tile_windows
from msyolo.imagery.georeference import read_georeference
from msyolo.imagery.images import open_image
from msyolo.imagery.raster import ArrayRaster, Raster
from msyolo.imagery.scaling import padded
from msyolo.inference.backends.choice import load_predictor
from msyolo.structures import Detections
from msyolo.tiling.cutting import check_overlap, default_overlap

from .predictor import Predictor
from .result import Result
from .scenes import detect_in_windows, is_scene

_MIN_TILE, _MAX_TILE = 32, 13_000  # the larger is about the most that is decoded at once
_BATCH_PIXELS = 1_500_000  # at the network's input: eight tiles of 416 px, or one of 1024 px


class Detector:
    """``Detector.load("last.pth")("scene.tif")`` gives a `Result`."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.classes = predictor.classes

    @classmethod
    def load(
        cls,
        path: str | Path,
        imgsz: int | None = None,
        runtime: str = "auto",
        device: str | None = None,
        precision: str = "auto",
    ) -> Self:
        """Open a checkpoint, an .onnx export or shipped weights such as "msyolo11-n_ssdd". See `load_predictor`."""
        # OpenMMLab prints and warns about optional packages as it is imported.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            return cls(load_predictor(path, imgsz, runtime, device, precision))

    def __call__(
        self,
        image: str | Path | NDArray[Any],
        score_thr: float = SCORE_THR,
        *,
        bands: Sequence[int] | None = None,
        tile: int | None = None,
        overlap: int | None = None,
        batch: int | None = None,
    ) -> Result:
        """Find the objects in one image.

        Args:
            image: A path, or an RGB array (H, W, 3), which may also be (H, W) or (H, W, bands). Any type but uint8 is
                stretched, and what a masked array hides is no-data.
            score_thr: The lowest score to keep.
            bands: One band, or those for red, green and blue, counted from 1. By default the file's colours decide.
            tile: The side of a window in the image's pixels. By default it is that of the training images, and
                unless those were tiles, an image up to 1.5 times as large is scaled whole.
            overlap: Pixels that neighbouring windows share; a quarter of `tile` by default.
            batch: Windows per forward pass.
        """
        self.check(score_thr, tile, overlap, batch)
        run = partial(self._run, score_thr=score_thr, tile=tile, overlap=overlap, batch=batch)
        if isinstance(image, np.ndarray):
            return run(ArrayRaster(image, bands))
        if not isinstance(image, str | os.PathLike):
            raise UserError(f"The image must be a path or a NumPy array, not {type(image).__name__}.")
        with open_image(image, bands) as raster:
            return _placed(run(raster), Path(image))

    def check(
        self, score_thr: float, tile: int | None = None, overlap: int | None = None, batch: int | None = None
    ) -> None:
        """Refuse options that would suit no image."""
        side = self.predictor.image_side if tile is None else tile
        if not 0 <= score_thr <= 1:
            raise UserError(f"The score threshold must be from 0 to 1, not {score_thr}.")
        if (tile is not None or self.predictor.tiled) and not _MIN_TILE <= side <= _MAX_TILE:
            raise UserError(f"A tile must be from {_MIN_TILE} to {_MAX_TILE:,} px, not {side}.")
        if overlap is not None:
            check_overlap(overlap, side)
        if batch is not None and batch < 1:
            raise UserError(f"A batch must hold a tile or more, not {batch}.")

    def _run(
        self, raster: Raster, score_thr: float, tile: int | None, overlap: int | None, batch: int | None
    ) -> Result:
        side = tile or self.predictor.image_side
        keep_scale = bool(tile) or self.predictor.tiled
        if keep_scale or is_scene(raster, side):
            overlap = default_overlap(side) if overlap is None else overlap
            windows = tile_windows(raster.width, raster.height, side, overlap)
        else:
            windows = np.array([[0, 0, raster.width, raster.height]])
        batch = batch or min(max(_BATCH_PIXELS // self.predictor.imgsz**2, 1), 8)

        def predict(tiles: Sequence[NDArray[np.uint8]]) -> list[Detections]:
            return self.predictor([padded(each, side) for each in tiles] if keep_scale else tiles, score_thr)

        found, overview = detect_in_windows(raster, windows, predict, batch)
        return Result(found.polygons, found.scores, found.labels, self.classes, (raster.width, raster.height), overview)


def _placed(result: Result, path: Path) -> Result:
    """With the file's georeference. A faulty one costs the map layer, but not the detections."""
    try:
        if georeference := read_georeference(path):
            georeference.to_lonlat(np.vstack([np.divide(result.size, 2), *result.polygons]))
    except UserError as error:
        return replace(result, georeference_fault=f"{path}: {str(error).removeprefix(f'{path}: ')}")
    return replace(result, georeference=georeference)
