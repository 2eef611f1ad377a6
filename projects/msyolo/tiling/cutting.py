"""Cutting a whole scene into labelled tiles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from msyolo.formats.records import Sample
from msyolo.geometry.cutting import cut_polygons
from msyolo.geometry.tiles import tile_windows
from msyolo.imagery.raster import Raster, Window
from msyolo.imagery.scaling import padded, scaled

CUT = 2
"""DOTA's difficulty for an object that a seam cuts badly."""

_WELL_SEEN, _SLIVER = 0.7, 0.1  # shares of an object's area


@dataclass(frozen=True, eq=False)
class Tile:
    """A window of a scene, and the objects in it.

    Attributes:
        name: `<scene>__<side>__<x>___<y>`, as MMRotate names tiles.
        polygons: (N, 4, 2) in the scene's scale, from the window's corner.
        difficulties: (N,) 0, 1 where the scene's label is difficult, or `CUT`.
    """

    name: str
    window: Window
    polygons: NDArray[np.float64]
    labels: NDArray[np.int64]
    difficulties: NDArray[np.int64]


def cut_scene(scene: Sample, side: int, overlap: int) -> list[Tile]:
    """Tiles of `side` px that cover the scene, row by row."""
    windows = tile_windows(scene.width, scene.height, side, overlap)
    # Every part of an object that fits in no tile is a small share of it, and must still be learned.
    oversized = np.ptp(scene.polygons, axis=1).max(1) > side
    tiles = []
    for (x1, y1, x2, y2), (indices, polygons, shares) in zip(
        windows.tolist(), cut_polygons(scene.polygons, windows), strict=True
    ):
        kept = (shares >= _SLIVER) | (oversized[indices] & (np.ptp(polygons, axis=1).max(1) >= _SLIVER * side))
        difficulties = np.where(shares < _WELL_SEEN, CUT, scene.difficult[indices])
        name = f"{scene.name}__{side}__{x1}___{y1}"
        tiles.append(Tile(name, (x1, y1, x2, y2), polygons[kept], scene.labels[indices[kept]], difficulties[kept]))
    return tiles


def read_tile(raster: Raster, window: Window, size: int, scale: float = 1) -> NDArray[np.uint8]:
    """A window, scaled, as (size, size, 3) BGR. It is padded at the right and bottom where the scene is smaller."""
    return padded(scaled(raster.read(window), scale), size, size)
