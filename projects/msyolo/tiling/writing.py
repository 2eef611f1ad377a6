"""Cutting a dataset into the folder of tiles that `tileset` describes."""

import json
import os
import statistics
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile
from tqdm.contrib.concurrent import thread_map

from msyolo.errors import UserError
from msyolo.files import check_outside
from msyolo.formats.labels import FIRST_PIXEL
from msyolo.formats.parsers.dota import line_of
from msyolo.formats.records import MANIFEST, Dataset, Sample
from msyolo.imagery.bands import data_bands
from msyolo.imagery.gdal import unplaced
from msyolo.imagery.images import open_image
from msyolo.imagery.raster import Raster
from msyolo.imagery.scaling import scaled

from .cutting import Tile, cut_scene, read_tile, show_only
from .rule import check_overlap, default_overlap
from .tileset import tile_side

_SIZES, _SCALES = (32, 8192), (0.1, 10)
_WORKERS = min(os.cpu_count() or 1, 8)  # each holds one decoded scene


def write_tileset(
    dataset: Dataset, out: str | Path, size: int = 1024, overlap: int | None = None, scales: Sequence[float] = (1,)
) -> dict[str, tuple[int, int]]:
    """Cut every image into `size` px tiles at each scale, and return each split's numbers of scenes and tiles."""
    out, overlap = Path(out).expanduser(), default_overlap(size) if overlap is None else overlap
    _check_cutting(dataset, out, size, overlap, scales)
    # The side of a tile, and its overlap, in the scene's pixels.
    cuts = {round(size / scale): round(overlap / scale) for scale in scales}
    classes = ["_".join(name.split()) for name in dataset.classes]
    splits = {split: found for split in dataset.splits if (found := dataset.images(split))}
    out.mkdir(parents=True, exist_ok=True)
    scenes: dict[str, Any] = {}
    counts = {}
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        for split, samples in splits.items():
            write = partial(_write_scene, Path(scratch, split), size, cuts, classes, split not in dataset.unlabelled)
            entries = thread_map(write, samples, max_workers=_WORKERS, desc=split, leave=False, disable=None)
            for sample, tiles in zip(samples, entries, strict=True):
                entry = scenes.setdefault(sample.name, _entry(sample.whole or sample, classes))
                entry["tiles"] |= tiles
                if sample.whole:
                    entry.setdefault("parts", []).append({"area": sample.ground.wkt, "tiles": list(tiles)})
            counts[split] = len(samples), sum(map(len, entries))
        manifest = {"size": size, "side": statistics.median_low(cuts), "scenes": scenes}
        Path(scratch, MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        for name in (MANIFEST, *splits):
            Path(scratch, name).rename(out / name)
    return counts


def _check_cutting(dataset: Dataset, out: Path, size: int, overlap: int, scales: Sequence[float]) -> None:
    if not _SIZES[0] <= size <= _SIZES[1]:
        raise UserError(f"The tile size must be from {_SIZES[0]} to {_SIZES[1]} px, not {size}.")
    check_overlap(overlap, size)
    if not scales or not all(_SCALES[0] <= scale <= _SCALES[1] for scale in scales):
        raise UserError(f"Scales must be from {_SCALES[0]} to {_SCALES[1]}, such as 0.5 1 1.5, not {list(scales)}.")
    if tile_side(dataset):
        raise UserError(f"{dataset.root} is already cut into tiles. Give the whole scenes.")
    check_outside(out, *dataset.folders)
    if out.exists() and (not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())):
        raise UserError(f"{out} is not an empty folder. Choose a new --out.")


def write_tile(
    folder: Path, raster: Raster, tile: Tile, size: int, scale: float, classes: Sequence[str], labelled: bool = True
) -> None:
    """Write a tile of `raster` into a split's `folder`, in DOTA's layout."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    suffix, encoded = _encoded(raster, tile, size, scale)
    (folder / "images" / f"{tile.name}{suffix}").write_bytes(encoded)
    if labelled:
        text = "".join(
            line_of(polygon.flat, classes[label], difficulty)
            for polygon, label, difficulty in zip(tile.polygons * scale, tile.labels, tile.difficulties, strict=True)
            if abs(polygon.flat[1:]).max() >= FIRST_PIXEL  # a scrap in the corner would read as normalised
        )
        (folder / "labelTxt").mkdir(exist_ok=True)
        (folder / "labelTxt" / f"{tile.name}.txt").write_text(text, encoding="utf-8")


def _encoded(raster: Raster, tile: Tile, size: int, scale: float) -> tuple[str, bytes]:
    """A PNG of an ordinary picture. Any other keeps its bands and values in a TIFF, for training to choose from."""
    bands = data_bands(raster.colours)
    if raster.dtype == np.uint8 and bands in ([1], [1, 2, 3]):
        pixels = show_only(read_tile(raster, tile.window, size, scale), tile.area, scale)
        return ".png", cv2.imencode(".png", pixels)[1].tobytes()
    raster.choose(sorted(bands))
    nodata = None
    if raster.dtype == np.uint8:
        values = show_only(read_tile(raster, tile.window, size, scale), tile.area, scale)[..., ::-1]
    else:
        stored, shown = raster.layers(tile.window)
        exact = stored.astype(np.promote_types(stored.dtype, np.float32))
        part = np.atleast_3d(scaled(np.where(True if shown is None else shown, exact, np.nan), scale))
        values = np.full((size, size, len(bands)), np.nan, exact.dtype)
        values[: part.shape[0], : part.shape[1]] = part[:size, :size]
        values[~show_only(np.ones((size, size, 1), bool), tile.area, scale)[..., 0]] = np.nan
        # The type tells what radar values may be, so it stays.
        if raster.dtype.kind in "ui":
            nodata = np.iinfo(raster.dtype).min
            values = np.nan_to_num(values, nan=nodata).round()
        values = values.astype(raster.dtype)
    profile = {"width": size, "height": size, "count": len(bands), "dtype": values.dtype, "photometric": "minisblack"}
    with MemoryFile() as memory:
        with unplaced(), memory.open("GTiff", compress="deflate", nodata=nodata, **profile) as file:
            file.colorinterp = [ColorInterp[raster.colours[band - 1] or "undefined"] for band in sorted(bands)]
            file.write(np.moveaxis(values[..., : len(bands)], -1, 0))
        return ".tif", memory.read()


def _write_scene(
    folder: Path, size: int, cuts: dict[int, int], classes: Sequence[str], labelled: bool, scene: Sample
) -> dict[str, Any]:
    """Write one scene's tiles, and return the side and window of each."""
    tiles = {}
    with open_image(scene.image) as raster:
        for side, overlap in cuts.items():
            for tile in cut_scene(scene, side, overlap):
                tiles[tile.name] = [side, *tile.window]
                write_tile(folder, raster, tile, size, size / side, classes, labelled)
    return tiles


def _entry(scene: Sample, classes: Sequence[str]) -> dict[str, Any]:
    return {
        "image": str(scene.image.absolute()),
        "sha256": scene.sha256,
        "width": scene.width,
        "height": scene.height,
        "polygons": scene.polygons.reshape(-1, 8).tolist(),
        "classes": [classes[label] for label in scene.labels],
        "difficult": scene.difficult.tolist(),
        "tiles": {},
        **({} if scene.upright is None else {"upright": scene.upright.reshape(-1, 8).tolist()}),
        **({} if scene.area is None else {"area": scene.area.wkt}),
    }
