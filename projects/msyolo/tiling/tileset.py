"""A dataset cut into tiles on disk.

    train/images/P0706__1024__87___0.png
    train/labelTxt/P0706__1024__87___0.txt    DOTA text; a split with no labels has no such folder
    tiles.json                                each scene's own labels, and where its tiles lie

So any tool can train on the tiles, and ours can merge their detections and score the whole scenes.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from msyolo.errors import UserError
from msyolo.formats.areas import read_area, within
from msyolo.formats.classes import class_key
from msyolo.formats.discovery.layout import TILE_NAME
from msyolo.formats.records import MANIFEST, Dataset, Sample, select
from msyolo.geometry.tiles import merge_tiles
from msyolo.imagery.raster import Window
from msyolo.structures import Detections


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
    sha256: str | None = None  # of the file that the tiles were cut from, where the manifest has it

    @property
    def files(self) -> list[Sample]:
        """The images that are read for it."""
        return list(self.tiles) or [self.sample]


def tile_side(dataset: Dataset) -> int | None:
    """For a folder that `write_tileset` wrote, the side of its tiles in the scenes' pixels, at its middle scale."""
    return dataset.manifest.get("side")


def has_foreign_tiles(dataset: Dataset, split: str) -> bool:
    """Whether the names show tiles that another tool cut, whose scenes are unknown."""
    return all(TILE_NAME.fullmatch(sample.name) for sample in dataset.to_test(split)) and not tile_side(dataset)


def scored_scenes(dataset: Dataset, split: str, indices: int | Sequence[int] | None = None) -> list[Scene]:
    """A split's images, with or without labels; in a folder of tiles, the scenes that they were cut from.

    `indices` keep only some of the split's images, or only those tiles' scenes.
    """
    samples = dataset.to_test(split)
    chosen = select(samples, indices)
    if not (manifest := dataset.manifest):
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


def parts_among(entry: dict[str, Any], tiles: Set[str]) -> list[dict[str, Any]]:
    """The parts of a manifest's scene that have any of these tiles. It is one part unless it was held out by area."""
    return [part for part in entry.get("parts", [entry]) if not tiles.isdisjoint(part["tiles"])]


def _read_scene(dataset: Dataset, name: str, entry: dict[str, Any], size: int, present: dict[str, Sample]) -> Scene:
    parts = parts_among(entry, present.keys())
    tiles = [tile for part in parts for tile in part["tiles"]]
    if missing := [tile for tile in tiles if tile not in present]:
        raise UserError(f"{dataset.root} lacks the tile {missing[0]}, so the scene {name} cannot be scored whole.")
    known = {class_key(kind): label for label, kind in enumerate(dataset.classes)}
    sample = Sample(
        name,
        Path(entry["image"]),
        entry["width"],
        entry["height"],
        np.array(entry["polygons"], np.float32).reshape(-1, 4, 2),
        np.array([known[class_key(kind)] for kind in entry["classes"]], np.int64),
        np.array(entry["difficult"], np.bool_),
        upright=np.array(entry["upright"], np.float32).reshape(-1, 4, 2) if "upright" in entry else None,
        area=read_area(entry["area"]) if "area" in entry else None,
    )
    places = {
        present[tile]: Placement((x1, y1, x2, y2), size / side)
        for tile, (side, x1, y1, x2, y2) in entry["tiles"].items()
        if tile in present
    }
    if len(parts) < len(entry.get("parts", ())):
        sample = within(sample, read_area(parts[0]["area"])) or sample
    return Scene(sample, places, entry.get("sha256"))


def merge_placed(tiles: Sequence[tuple[Placement, Detections]]) -> Detections:
    """A scene's detections, from those of its tiles in each tile's own pixels."""
    found = [replace(each, polygons=each.polygons / placement.scale) for placement, each in tiles]
    return Detections(*merge_tiles(np.array([placement.window for placement, _ in tiles]), found))
