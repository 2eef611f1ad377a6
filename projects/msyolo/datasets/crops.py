"""Reading tiles straight from their scenes, without decoding a scene for every tile."""

import hashlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msyolo.files import locked, replacing
from msyolo.imagery.images import open_image
from msyolo.imagery.raster import ArrayRaster, Raster, Window
from msyolo.structures import channels_for
from msyolo.tiling.cutting import read_tile


@dataclass(frozen=True)
class Crop:
    """A tile of `side` px. With `cache_dir`, its scene is decoded into a file there, for reading in any order."""

    window: Window
    side: int
    cache_dir: str | None


class RecordReader:
    """Reads a record's image, or its crop, as (H, W, channels). The latest image stays open for further crops."""

    def __init__(self) -> None:
        self._files = ExitStack()
        self._open: dict[str, Raster] = {}

    def read(self, record: Mapping[str, Any]) -> NDArray[np.uint8]:
        path, crop = record["img_path"], record.get("crop")
        if crop is None:
            with _opened(record) as image:
                return image.read()
        if crop.cache_dir is not None:
            return read_tile(_decoded(record, Path(crop.cache_dir)), crop.window, crop.side)
        if path not in self._open:
            self._open.clear()
            self._files.close()
            self._open[path] = self._files.enter_context(_opened(record))
        return read_tile(self._open[path], crop.window, crop.side)


def _opened(record: Mapping[str, Any]) -> AbstractContextManager[Raster]:
    return open_image(record["img_path"], record.get("bands"), record.get("stretch"))


def _decoded(record: Mapping[str, Any], cache_dir: Path) -> Raster:
    """The scene, mapped from an uncompressed copy that the first process to need it writes."""
    path = Path(record["img_path"])
    identity = repr((path, path.stat().st_size, path.stat().st_mtime_ns, record.get("bands"), record.get("stretch")))
    copy = cache_dir / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.npy"
    if not copy.exists():
        with locked(copy.with_suffix(".lock")):
            if not copy.exists():
                _write_copy(record, copy)
    pixels = np.load(copy, mmap_mode="r")
    return ArrayRaster(pixels, bands=range(pixels.shape[2], 0, -1))


def _write_copy(record: Mapping[str, Any], copy: Path) -> None:
    with _opened(record) as scene, replacing(copy) as partial, partial.open("wb") as file:
        header = {
            "descr": "|u1",
            "fortran_order": False,
            "shape": (scene.height, scene.width, channels_for(scene.bands)),
        }
        np.lib.format.write_array_header_1_0(file, header)
        for strip in scene.strips():
            file.write(strip.tobytes())
