"""Reading tiles straight from their scenes, without decoding a scene for every tile."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from msyolo.files import replacing
from msyolo.imagery.images import open_image, read_image
from msyolo.imagery.raster import ArrayRaster, Raster, Window
from msyolo.tiling.cutting import read_tile


@dataclass(frozen=True)
class Crop:
    """A tile of `side` px. With `cache_dir`, its scene is decoded into a file there, for reading in any order."""

    window: Window
    side: int
    cache_dir: str | None


class RecordReader:
    """Reads an image, or a crop of it, as (H, W, 3) BGR. The latest scene stays open for the crops that follow."""

    def __init__(self) -> None:
        self._files = ExitStack()
        self._open: dict[str, Raster] = {}

    def read(self, path: str, crop: Crop | None) -> NDArray[np.uint8]:
        if crop is None:
            return read_image(path)
        if crop.cache_dir is not None:
            return read_tile(_decoded(Path(path), Path(crop.cache_dir)), crop.window, crop.side)
        if path not in self._open:
            self._open.clear()
            self._files.close()
            self._open[path] = self._files.enter_context(open_image(path))
        return read_tile(self._open[path], crop.window, crop.side)


def _decoded(path: Path, cache_dir: Path) -> Raster:
    """The scene, mapped from an uncompressed copy that the first process to need it writes."""
    identity = repr((path, path.stat().st_size, path.stat().st_mtime_ns))
    copy = cache_dir / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.npy"
    if not copy.exists():
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(copy.with_suffix(".lock")):
            if not copy.exists():
                _write_copy(path, copy)
    return ArrayRaster(np.load(copy, mmap_mode="r"), bands=(3, 2, 1))


def _write_copy(path: Path, copy: Path) -> None:
    with open_image(path) as scene, replacing(copy) as partial, partial.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (scene.height, scene.width, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        for strip in scene.strips():
            file.write(strip.tobytes())
