"""From a map's coordinates to a scene's pixels: the inverse of `Georeference.to_lonlat`."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from rasterio import Affine

from msyolo.errors import UserError
from msyolo.formats.areas import only_polygons
from msyolo.imagery.georeference import read_georeference
from msyolo.imagery.images import image_size

_LONLAT = CRS("OGC:CRS84")
_STEPS = 32  # along a scene's side, which is curved on another map
_MARGIN = 0.05  # of a scene's extent


class Placed:
    """A georeferenced scene. Its `frame` is in pixels."""

    def __init__(self, image: Path) -> None:
        self.size, georeference = image_size(image), read_georeference(image)
        if georeference is None:
            raise UserError("the image has no georeference, so labels from a GIS cannot be placed on it.")
        self._georeference, self._crs = georeference, CRS.from_user_input(georeference.crs)
        self.frame = shapely.box(0, 0, *self.size)
        self._rim = shapely.get_coordinates(self.frame.segmentize(max(self.size) / _STEPS))
        self._rim_lonlat = georeference.to_lonlat(self._rim)

    def outline(self, crs: CRS) -> np.ndarray:
        """(K, 2) points around the scene, in `crs`."""
        return _convert(self._rim_lonlat, _LONLAT, crs)

    def surroundings(self, crs: CRS) -> shapely.Geometry:
        """A little more than the scene covers, in `crs`. Only what lies there can safely be turned into pixels."""
        points = self.outline(crs)
        if not np.isfinite(points).all():
            return shapely.Polygon()
        if crs.is_geographic:
            points[:, 0] = _near(points[:, 0], points[0, 0])
        margin = _MARGIN * np.ptp(points, axis=0)
        low, high = points.min(0) - margin, points.max(0) + margin
        turns = [(-360, 0), (0, 0), (360, 0)] if crs.is_geographic else [(0, 0)]
        return shapely.union_all([shapely.box(*(low + turn), *(high + turn)) for turn in turns])

    def to_pixels(self, points: np.ndarray, crs: CRS) -> np.ndarray:
        """(N, 2) -> (N, 2), to a thousandth of a pixel, so that a whole number comes back as one."""
        transform = self._georeference.transform
        if not isinstance(transform, Affine):
            return self._through_control_points(_convert(points, crs, _LONLAT)).round(3)
        x, y = _convert(points, crs, self._crs).T
        if self._crs.is_geographic:
            x = _near(x, transform.c + (transform.a * self.size[0] + transform.b * self.size[1]) / 2)
        return (np.reshape(~transform, (3, 3))[:2] @ np.stack([x, y, np.ones_like(x)])).T.round(3)

    def ground(self, shapes: np.ndarray, crs: CRS) -> shapely.Geometry:
        """What the polygons (N,) cover of the scene, in its pixels."""
        near = self.surroundings(crs)
        area = shapely.union_all(shapely.make_valid(shapes[shapely.intersects(near, shapes)])) & near
        if area.is_empty:
            return shapely.Polygon()
        area = area.segmentize(np.ptp(self.outline(crs)[:, 1]) / _STEPS)
        area = shapely.transform(area, lambda points: self.to_pixels(points, crs))
        return only_polygons(only_polygons(area).buffer(0).simplify(0.01) & self.frame)

    def on_map(self, ground: shapely.Geometry, crs: CRS) -> shapely.Geometry:
        """The inverse of `ground`. It is empty where `crs` cannot hold the scene."""
        outline = self.outline(crs)

        def moved(pixels: np.ndarray) -> np.ndarray:
            points = _convert(self._georeference.to_lonlat(pixels), _LONLAT, crs)
            if crs.is_geographic:
                points[:, 0] = _near(points[:, 0], outline[0, 0])
            return points

        if ground.is_empty or not np.isfinite(outline).all():
            return shapely.Polygon()
        return shapely.transform(ground.segmentize(max(self.size) / _STEPS), moved)

    def _through_control_points(self, lonlat: np.ndarray) -> np.ndarray:
        """A spline has no inverse, so a plane that fits it corrects each guess until the guess maps to its point."""

        def offsets(points: np.ndarray) -> np.ndarray:
            lon, lat = self._rim_lonlat[0]
            return np.stack([_near(points[:, 0], lon) - lon, points[:, 1] - lat], 1)

        rim = offsets(self._rim_lonlat)
        plane = np.linalg.lstsq(np.column_stack([rim, np.ones(len(rim))]), self._rim, rcond=None)[0]
        pixels = offsets(lonlat) @ plane[:2] + plane[2]
        for _ in range(50):
            step = (offsets(lonlat) - offsets(self._georeference.to_lonlat(pixels))) @ plane[:2]
            pixels += step
            if abs(step).max(initial=0) < 1e-3:
                return pixels
        raise UserError("its ground control points bend too much to place labels. Warp it first, with gdalwarp -tps.")


def _near(longitudes: np.ndarray, centre: float) -> np.ndarray:
    """With no jump at the antimeridian."""
    return longitudes - 360 * np.round((longitudes - centre) / 360)


@lru_cache(64)
def _transformer(source: CRS, target: CRS) -> Transformer:
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        raise UserError(f"there is no way from {source.name!r} to {target.name!r}.") from None


def _convert(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    return np.stack(_transformer(source, target).transform(points[:, 0], points[:, 1]), -1)
