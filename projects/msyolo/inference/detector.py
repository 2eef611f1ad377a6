"""A trained detector for images and whole scenes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReaderBase

from msyolo.defaults import SCORE_THR
from msyolo.errors import UserError
from msyolo.imagery.gdal_raster import GdalRaster
from msyolo.imagery.georeference import Georeference, georeference_of, read_georeference
from msyolo.imagery.images import open_image
from msyolo.imagery.raster import ArrayRaster, Raster
from msyolo.imagery.scaling import Input, network_input
from msyolo.inference.classes import one_per_object
from msyolo.quiet import quietly
from msyolo.structures import ModelInfo, overruling_stretch
from msyolo.tiling.rule import Tiling

from .backends.base import Backend
from .backends.choice import cached_backend, export_backend, model_backend
from .inputs import also_lists, as_array
from .result import Result
from .scanning import Scan, scan_images
from .tta import Augmented

_MAX_BATCH = 16


class Detector:
    """``Detector.load("last.pth")("scene.tif")`` gives a `Result`. Testing and validation run the same `scan`."""

    def __init__(self, backend: Backend, info: ModelInfo, to_input: Callable[[Any], Input] | None = None) -> None:
        if info.own_steps and not to_input:
            raise UserError(f"This model's test pipeline has the step {info.own_steps[0]}. To run it, give --config.")
        self.backend, self.info, self.classes = backend, info, info.classes
        self.to_input = to_input or partial(network_input, info=info)

    @classmethod
    def load(
        cls,
        path: str | Path,
        imgsz: int | None = None,
        runtime: str = "auto",
        device: str | None = None,
        precision: str = "auto",
        config: str | Path | None = None,
    ) -> Self:
        """Open a checkpoint, an .onnx export or shipped weights such as "msyolo11-n_ssdd", running no code from it.

        Args:
            imgsz: The longer side of the network's input. By default, the size that it was trained at.
            runtime: "torch", "cuda-graphs", "onnxruntime" or "openvino". "auto" is PyTorch on a GPU and for MMRotate's
                heads, and otherwise OpenVINO.
            device: A PyTorch device. By default CUDA, where there is one and PyTorch runs the model.
            precision: "float32", "bfloat16" or "float16", for the convolutions. Boxes stay in float32.
            config: A config file that you trust, which then builds the model and its test pipeline.
        """
        with quietly():
            if Path(path).suffix.lower() == ".onnx":
                if config:
                    raise UserError(f"{path} is an export, which takes no config.")
                return cls(*export_backend(path, imgsz, runtime, device, precision))

            @cache
            def opened() -> tuple[Any, ModelInfo, Any]:
                from msyolo.checkpoint.building import open_checkpoint  # OpenMMLab takes seconds to import

                return open_checkpoint(path, config, imgsz if config else None)

            if not config and (found := cached_backend(path, opened, runtime, device, precision)):
                return cls(found[0], found[1].resized(imgsz))
            model, info, cfg = opened()
            return cls.of(model, info.resized(imgsz), cfg, runtime, device, precision)

    @classmethod
    def of(
        cls,
        model: Any,
        info: ModelInfo,
        cfg: Any = None,
        runtime: str = "torch",
        device: str | None = None,
        precision: str = "float32",
    ) -> Self:
        """Around a model that is built already, from the trusted config `cfg` if there is one."""
        to_input = None
        if info.own_steps and cfg is not None:
            from msyolo.inference.pipeline import PipelineInput

            to_input = PipelineInput(cfg)
        return cls(model_backend(model, runtime, device, precision), info, to_input)

    @also_lists
    def __call__(
        self,
        image: Any,
        score_thr: float = SCORE_THR,
        *,
        tta: bool = False,
        bands: Sequence[int] | None = None,
        stretch: Sequence[str | float] | str | None = None,
        tile: int | None = None,
        overlap: int | None = None,
        batch: int | None = None,
        area: Any = None,
    ) -> Result:
        """Find the objects in one image. One that is found under two classes is reported under the better.

        Args:
            image: A path, or an RGB array (H, W, 3), which may also be (H, W) or (H, W, bands). Any type but uint8 is
                stretched, and what a masked array hides is no-data. Or a Pillow image, a tensor (bands, H, W) or an
                open rasterio dataset. A list of any of these gives a list of results.
            score_thr: The lowest score to keep.
            tta: Whether to merge the detections in eight flipped, turned and scaled views.
            bands: As many as the model takes, counted from 1. By default those of training, or else the file's colours
                decide.
            stretch: A kind such as "decibels", or the values that become 0 and 255, in place of the model's choice.
            tile: The side of a window in the image's pixels, or 0 to scale the image whole. By default, objects keep
                the scale of training.
            overlap: Pixels that neighbouring windows share; a quarter of `tile` by default.
            batch: Windows per forward pass.
            area: A shapely polygon in the image's pixels. Only the objects that are centred in it are looked for.
        """
        self = self.augmented() if tta else self
        image = as_array(image, raw=stretch is not None or self.info.stretch is not None)
        tiling = replace(self.check(score_thr, tile, overlap, batch), area=area)
        bands, stretch = self.info.bands_to_read(bands), overruling_stretch(stretch) or self.info.stretch
        if isinstance(image, DatasetReaderBase):
            if image.closed:
                raise UserError(f"{image.name} is closed. Call the detector while the dataset is open.")
            scene = GdalRaster(Path(image.name), ExitStack(), image)
            scene.choose(bands)
            scene.stretch = stretch
            result = self._result(scene, tiling, score_thr, batch)
            return _placed(result, Path(image.name), partial(georeference_of, image))
        if isinstance(image, np.ndarray):
            raster = ArrayRaster(image, bands)
            raster.stretch = stretch
            return self._result(raster, tiling, score_thr, batch)
        if not isinstance(image, str | os.PathLike):
            raise UserError(
                "The image must be a path or a NumPy array, a Pillow image, a tensor or an open rasterio dataset, "
                f"not {type(image).__name__}."
            )
        with open_image(Path(image), bands, stretch) as opened:
            return _placed(self._result(opened, tiling, score_thr, batch), Path(image))

    def augmented(self) -> Self:
        """The same detector, with test-time augmentation in every call and scan."""
        return type(self)(Augmented(self.backend, self.info.imgsz), self.info, self.to_input)

    def check(
        self, score_thr: float, tile: int | None = None, overlap: int | None = None, batch: int | None = None
    ) -> Tiling:
        """Refuse options that would suit no image, and give the tiling that they come to."""
        if not 0 <= score_thr <= 1:
            raise UserError(f"The score threshold must be from 0 to 1, not {score_thr}.")
        if batch is not None and batch < 1:
            raise UserError(f"A batch must hold a tile or more, not {batch}.")
        return Tiling.of(self.info, tile, overlap)

    def scan(
        self, rasters: Iterable[Raster], tiling: Tiling, score_thr: float, batch: int | None, pictured: bool
    ) -> Iterator[Scan]:
        """Each raster's detections under every class that passes, as leaderboards score them."""
        batch = batch or min(max(self.backend.batch_pixels // self.info.imgsz**2, 1), _MAX_BATCH)
        return scan_images(rasters, tiling, self._input, partial(self.backend, score_thr=score_thr), batch, pictured)

    def _input(self, pixels: NDArray[Any]) -> Input:
        image, factors = self.to_input(pixels)
        return self.backend.padded(image), factors

    def _result(self, raster: Raster, tiling: Tiling, score_thr: float, batch: int | None) -> Result:
        (scan,) = self.scan([raster], tiling, score_thr, batch, pictured=True)
        found = one_per_object(scan.merged()) if len(self.classes) > 1 else scan.merged()
        return Result(
            found.polygons, found.scores, found.labels, self.classes, scan.size, scan.overview, notes=raster.notes()
        )


def _placed(result: Result, path: Path, read: Callable[[Path], Georeference | None] = read_georeference) -> Result:
    """With the file's georeference. A faulty one costs the map layer, but not the detections."""
    try:
        if georeference := read(path):
            georeference.to_lonlat(np.vstack([np.divide(result.size, 2), *result.polygons]))
    except UserError as error:
        return replace(result, georeference_fault=f"{path}: {str(error).removeprefix(f'{path}: ')}")
    return replace(result, georeference=georeference)
