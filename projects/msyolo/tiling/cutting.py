"""Cutting a whole scene into labelled tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.features import geometry_mask

from msyolo.formats.areas import only_polygons
from msyolo.formats.records import Sample
from msyolo.geometry import polygon_to_rbox
from msyolo.geometry.tiles import tile_windows
from msyolo.geometry.windows import OUTWARD, extent, overhang, rectangle_around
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
        area: The part that may be shown, like `polygons` from the window's corner, or None for all.
    """

    name: str
    window: Window
    polygons: NDArray[np.float64]
    labels: NDArray[np.int64]
    difficulties: NDArray[np.int64]
    area: shapely.Geometry | None = None


def cut_scene(scene: Sample, side: int, overlap: int) -> list[Tile]:
    """Tiles of `side` px that cover the scene, or its area, row by row."""
    low, high = np.floor(scene.ground.bounds[:2]).astype(int), np.ceil(scene.ground.bounds[2:]).astype(int)
    width, height = (high - low).tolist()
    windows = tile_windows(width, height, side, overlap) + np.tile(low, 2)
    return _tiles(scene, windows[shapely.area(shapely.box(*windows.T) & scene.ground) > 0], side)


def uncut(scene: Sample) -> Tile:
    """A scene that has an area, as one tile."""
    return _tiles(scene, np.array([[0, 0, scene.width, scene.height]]), scene.longer_side)[0]


def _tiles(scene: Sample, windows: np.ndarray, side: int) -> list[Tile]:
    hidden = None if scene.area is None else shapely.box(0, 0, scene.width, scene.height) - scene.area
    # Every part of an object that fits in no tile is a small share of it, and must still be learned.
    oversized = np.ptp(scene.polygons, axis=1).max(1) > side
    tiles = []
    for (x1, y1, x2, y2), (indices, polygons, shares) in zip(
        windows.tolist(), cut_polygons(scene.polygons, windows, hidden), strict=True
    ):
        kept = (shares >= _SLIVER) | (oversized[indices] & (np.ptp(polygons, axis=1).max(1) >= _SLIVER * side))
        difficulties = np.where(shares < _WELL_SEEN, CUT, scene.difficult[indices])
        name = f"{scene.name}__{side}__{x1}___{y1}"
        window, area = (x1, y1, x2, y2), None
        if scene.area is not None and not scene.area.covers(frame := shapely.box(*window)):
            area = shapely.affinity.translate(only_polygons(scene.area & frame), -x1, -y1)
        tiles.append(Tile(name, window, polygons[kept], scene.labels[indices[kept]], difficulties[kept], area))
    return tiles


def cut_polygons(
    polygons: np.ndarray, windows: np.ndarray, hidden: shapely.Geometry | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each of the windows (T, 4) that cover a scene, what it shows of the scene's polygons (N, 4, 2).

    That is their indices (K,), their polygons (K, 4, 2) from the window's corner, and the shares (K,) of their areas
    in view. An object that a seam cuts becomes the rectangle, at its own angle, around the part in view. The scene's
    own edges cut nothing, and the edge of any `hidden` ground cuts as a seam does.
    """
    polygons = polygons.astype(np.float64)
    shapes = shapely.convex_hull(shapely.linestrings(polygons))
    angles = polygon_to_rbox(torch.from_numpy(polygons))[:, 4].numpy()
    tree = shapely.STRtree(shapes)
    opened = windows + (windows == extent(windows)) * OUTWARD * abs(polygons).max(initial=0)
    covered = np.zeros(len(shapes), bool)
    if hidden is not None:
        covered[tree.query(hidden, predicate="intersects")] = True
    for window, reach in zip(windows, opened, strict=True):
        indices = np.sort(tree.query(shapely.box(*window), predicate="intersects"))
        pieces, shares = polygons[indices], np.ones(len(indices))
        for row in np.flatnonzero((overhang(shapely.bounds(shapes[indices]), reach) > 0) | covered[indices]):
            shape = shapes[indices[row]]
            part = shape & shapely.box(*reach)
            part = part - hidden if covered[indices[row]] else part
            shares[row] = part.area / shape.area
            if shares[row]:
                pieces[row] = rectangle_around(shapely.get_coordinates(part), angles[indices[row]])
        yield indices[shares > 0], pieces[shares > 0] - window[:2], shares[shares > 0]


def show_only(pixels: NDArray[Any], area: shapely.Geometry | None, scale: float = 1) -> NDArray[Any]:
    """(H, W, bands) with every pixel whose centre is outside the scaled `area` black, as no-data is."""
    if area is None:
        return pixels
    if area.is_empty:
        return np.zeros_like(pixels)
    return pixels * geometry_mask([area], pixels.shape[:2], Affine.scale(1 / scale), invert=True)[..., None]


def read_tile(raster: Raster, window: Window, size: int, scale: float = 1) -> NDArray[np.uint8]:
    """A window, scaled, as (size, size, channels). It is padded at the right and bottom where the scene is smaller."""
    return padded(scaled(raster.read(window), scale), size, size)
