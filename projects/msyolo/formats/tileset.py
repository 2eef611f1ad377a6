"""A dataset cut into tiles on disk.

    train/images/P0706__1024__87___0.png
    train/labelTxt/P0706__1024__87___0.txt    DOTA text; a split with no labels has no such folder
    tiles.json                                each scene's own labels, and where its tiles lie

So any tool can train on the tiles, and ours can merge their detections and score the whole scenes.
"""

import json
import os
import re
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from msyolo.errors import UserError
from msyolo.formats.classes import class_key
from msyolo.formats.images import open_image
from msyolo.formats.raster import Window
from msyolo.formats.records import Dataset, Sample
from msyolo.formats.scenes import cut_scene, default_overlap, read_tile

MANIFEST = "tiles.json"

_SIZES, _SCALES = (32, 8192), (0.1, 10)
_MAX_WORKERS = 8  # each holds one decoded scene
_TILE_NAME = re.compile(r".+__[\d.]+__\d+___\d+")


@dataclass(frozen=True)
class Placement:
    """Where a tile lies in its scene, and how many of its pixels make one of the scene's."""

    window: Window
    scale: float


@dataclass(frozen=True)
class Scene:
    """An image that is scored whole. `tiles` are its tiles on disk, if it was cut."""

    sample: Sample
    tiles: dict[Sample, Placement]


def write_tileset(
    dataset: Dataset, out: str | Path, size: int = 1024, overlap: int | None = None, scales: Sequence[float] = (1,)
) -> dict[str, tuple[int, int]]:
    """Cut every image into `size` px tiles at each scale, and return each split's numbers of scenes and tiles."""
    out, overlap = Path(out).expanduser(), default_overlap(size) if overlap is None else overlap
    _check_cutting(dataset, out, size, overlap, scales)
    # The side of a tile, and its overlap, in the scene's pixels.
    cuts = {round(size / scale): round(overlap / scale) for scale in scales}
    classes = ["_".join(name.split()) for name in dataset.classes]
    splits = {split: found for split in dataset.splits if (found := _images(dataset, split))}
    out.mkdir(parents=True, exist_ok=True)
    scenes, counts = {}, {}
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_WORKERS))
        try:
            for split, samples in splits.items():
                labelled = split not in dataset.unlabelled
                for name in ("images", "labelTxt") if labelled else ("images",):
                    Path(scratch, split, name).mkdir(parents=True)
                write = partial(_write_scene, Path(scratch, split), size, cuts, classes, labelled)
                entries = list(tqdm(pool.map(write, samples), split, len(samples), leave=False, disable=None))
                scenes |= {sample.name: entry for sample, entry in zip(samples, entries, strict=True)}
                counts[split] = len(samples), sum(len(entry["tiles"]) for entry in entries)
        finally:
            pool.shutdown(cancel_futures=True)
        manifest = {"size": size, "side": statistics.median_low(cuts), "scenes": scenes}
        Path(scratch, MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        for name in (MANIFEST, *splits):
            Path(scratch, name).rename(out / name)
    return counts


def _check_cutting(dataset: Dataset, out: Path, size: int, overlap: int, scales: Sequence[float]) -> None:
    if not _SIZES[0] <= size <= _SIZES[1]:
        raise UserError(f"The tile size must be from {_SIZES[0]} to {_SIZES[1]} px, not {size}.")
    if not 0 <= overlap <= 0.75 * size:
        raise UserError(f"The overlap must be from 0 to three quarters of the {size} px tile, not {overlap}.")
    if not scales or not all(_SCALES[0] <= scale <= _SCALES[1] for scale in scales):
        raise UserError(f"Scales must be from {_SCALES[0]} to {_SCALES[1]}, such as 0.5 1 1.5, not {list(scales)}.")
    if tile_side(dataset):
        raise UserError(f"{dataset.root} is already cut into tiles. Give the whole scenes.")
    if out.resolve().is_relative_to(dataset.folder.resolve()):
        raise UserError(
            f"{out} lies in the dataset, where the tiles could be taken for its images. Choose another --out."
        )
    if out.exists() and (not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())):
        raise UserError(f"{out} is not an empty folder. Choose a new --out.")


def _write_scene(
    folder: Path, size: int, cuts: dict[int, int], classes: Sequence[str], labelled: bool, scene: Sample
) -> dict[str, Any]:
    """Write one scene's tiles, and return its entry in the manifest."""
    tiles = {}
    with open_image(scene.image) as raster:
        for side, overlap in cuts.items():
            for tile in cut_scene(scene, side, overlap):
                tiles[tile.name] = [side, *tile.window]
                _, encoded = cv2.imencode(".png", read_tile(raster, tile.window, size, size / side))
                (folder / "images" / f"{tile.name}.png").write_bytes(encoded.tobytes())
                rows = zip(tile.polygons * (size / side), tile.labels, tile.difficulties, strict=True)
                text = "".join(
                    f"{' '.join(f'{value:.2f}' for value in polygon.flat)} {classes[label]} {difficulty}\n"
                    for polygon, label, difficulty in rows
                )
                if labelled:
                    (folder / "labelTxt" / f"{tile.name}.txt").write_text(text, encoding="utf-8")
    return {
        "image": str(scene.image.absolute()),
        "width": scene.width,
        "height": scene.height,
        "polygons": scene.polygons.reshape(-1, 8).tolist(),
        "classes": [classes[label] for label in scene.labels],
        "difficult": scene.difficult.tolist(),
        "tiles": tiles,
    }


def tile_side(dataset: Dataset) -> int | None:
    """For a folder that `write_tileset` wrote, the side of its tiles in the scenes' pixels, at its middle scale."""
    return _manifest(dataset).get("side")


def has_foreign_tiles(dataset: Dataset, split: str) -> bool:
    """Whether the names show tiles that another tool cut, whose scenes are unknown."""
    return all(_TILE_NAME.fullmatch(sample.name) for sample in _images(dataset, split)) and not tile_side(dataset)


def every_name(dataset: Dataset) -> list[str]:
    """What results may call an image of any split, or a scene that was cut."""
    images = [sample.name for split in dataset.splits for sample in _images(dataset, split)]
    return [*images, *_manifest(dataset).get("scenes", ())]


def scored_samples(dataset: Dataset, split: str, indices: int | Sequence[int] | None = None) -> list[Sample]:
    """The images that testing scores and names in its results. See `scored_scenes`."""
    return [scene.sample for scene in scored_scenes(dataset, split, indices)]


def scored_scenes(dataset: Dataset, split: str, indices: int | Sequence[int] | None = None) -> list[Scene]:
    """A split's images, with or without labels; in a folder of tiles, the scenes that they were cut from.

    `indices` keep only some of the split's images, or only those tiles' scenes.
    """
    samples = dataset.unlabelled.get(split) or dataset.split(split)
    chosen = select(samples, indices)
    if not (manifest := _manifest(dataset)):
        return [Scene(sample, {}) for sample in chosen]
    path = dataset.folder / MANIFEST
    try:
        owners = {tile: name for name, entry in manifest["scenes"].items() for tile in entry["tiles"]}
        if stray := next((sample.image for sample in chosen if sample.image.stem not in owners), None):
            raise UserError(f"{stray} is no tile of a scene in {path}. Move it away, or cut the scenes again.")
        present = {sample.image.stem: sample for sample in samples}
        names = dict.fromkeys(owners[sample.image.stem] for sample in chosen)
        return [_read_scene(dataset, name, manifest["scenes"][name], manifest["size"], present) for name in names]
    except UserError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged ({type(error).__name__}: {error}). Cut the scenes again.") from None


def select(samples: list[Sample], indices: int | Sequence[int] | None) -> list[Sample]:
    """The samples that mmengine's `indices` mean: a list, or the first so many, or the last if negative."""
    if isinstance(indices, int):
        return samples[:indices] if indices >= 0 else samples[indices:]
    return samples if indices is None else [samples[index] for index in indices]


def _images(dataset: Dataset, split: str) -> list[Sample]:
    return dataset.unlabelled.get(split) or dataset.splits.get(split, [])


def _manifest(dataset: Dataset) -> dict[str, Any]:
    path = dataset.folder / MANIFEST
    if not path.is_file():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Cut the scenes again.") from None
    return manifest if isinstance(manifest, dict) and "scenes" in manifest else {}


def _read_scene(dataset: Dataset, name: str, entry: dict[str, Any], size: int, present: dict[str, Sample]) -> Scene:
    if missing := [tile for tile in entry["tiles"] if tile not in present]:
        raise UserError(f"{dataset.root} lacks the tile {missing[0]}, so the scene {name} cannot be scored whole.")
    known = {class_key("_".join(kind.split())): label for label, kind in enumerate(dataset.classes)}
    sample = Sample(
        name,
        Path(entry["image"]),
        entry["width"],
        entry["height"],
        np.array(entry["polygons"], np.float32).reshape(-1, 4, 2),
        np.array([known[class_key(kind)] for kind in entry["classes"]], np.int64),
        np.array(entry["difficult"], np.bool_),
    )
    places = {
        present[tile]: Placement((x1, y1, x2, y2), size / side)
        for tile, (side, x1, y1, x2, y2) in entry["tiles"].items()
    }
    return Scene(sample, places)
