"""Where an image's pixels lie on the Earth."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import affine
import numpy as np
from numpy.typing import NDArray
from rasterio import Affine, Env, warp
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.session import DummySession
from rasterio.transform import GCPTransformer

from msyolo.errors import UserError

from .gdal import gdal_calls, open_dataset
from .images import may_be_georeferenced

_MAX_POINTS = 1000  # fitting a spline takes cubic time


@dataclass(frozen=True)
class Georeference:
    """A coordinate system, and the way into it: a geotransform, or ground control points (N, 4) as x, y, east, north.

    Pixel (0, 0) is the outer corner of the top left pixel, as for boxes.
    """

    crs: Any
    transform: Affine | NDArray[np.float64]

    def to_lonlat(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """(..., 2) pixels -> (..., 2) longitude and latitude on WGS 84, with the longitude from -180 to 180."""
        if not points.size:
            return np.zeros(points.shape)
        x, y = points.reshape(-1, 2).astype(np.float64).T
        try:
            with Env(session=DummySession()):
                crs = CRS.from_user_input(self.crs)
                lon, lat = np.array(warp.transform(crs, "EPSG:4326", *self._to_map(x, y, crs)))
        except (CPLE_BaseError, RasterioError, ValueError) as error:
            raise UserError(f"the georeference gives no longitude and latitude: {error!s:.160}") from None
        if not (np.isfinite(lon).all() and (np.abs(lon) < 720).all() and (np.abs(lat) <= 90).all()):
            raise UserError("the georeference leads off the Earth. Check the coordinate system.")
        return np.stack([(lon + 180) % 360 - 180, lat], -1).reshape(points.shape)

    def _to_map(self, x: NDArray[np.float64], y: NDArray[np.float64], crs: CRS) -> Any:
        if isinstance(self.transform, Affine):
            return np.reshape(self.transform, (3, 3))[:2] @ np.stack([x, y, np.ones_like(x)])
        points = np.unique(self.transform, axis=0)
        if np.linalg.matrix_rank(points[:, :2] - points[0, :2]) < 2:
            raise ValueError("it needs three ground control points that are not on one line.")
        points = points[np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]]
        if crs.is_geographic:  # no jump at the antimeridian
            points[:, 2] = (points[:, 2] - points[0, 2] + 180) % 360 - 180 + points[0, 2]
        # A thin-plate spline passes through every point. A polynomial misses the curve of a radar swath.
        gcps = [GroundControlPoint(row, column, east, north) for column, row, east, north in points.tolist()]
        with GCPTransformer(gcps, tps=True) as spline:
            return spline.xy(y, x, offset="ul")


def read_georeference(path: Path) -> Georeference | None:
    """From a file's own tags, its world file and its .aux.xml. None for a plain image; an error for half of one."""
    if not may_be_georeferenced(path):
        return None
    with closing(open_dataset(path, aux=True)) as dataset:
        return georeference_of(dataset, path)


def georeference_of(dataset: Any, path: Path) -> Georeference | None:
    """As `read_georeference`, for an open rasterio dataset."""
    with gdal_calls(path, aux=dataset.driver != "VRT"):
        gcps, crs = dataset.gcps
        transform = dataset.transform if gcps or not dataset.transform.is_identity else _world_file(path)
        if not transform.is_identity and (dataset.crs or not gcps):
            georeference = Georeference(dataset.crs, transform)
        elif gcps:
            points = np.array([(point.col, point.row, point.x, point.y) for point in gcps])
            georeference = Georeference(crs or dataset.crs, points)
        elif dataset.tags(ns="RPC"):
            raise UserError("the image is placed only by RPCs. Orthorectify it first, with gdalwarp -rpc.")
        else:
            return None
    if not georeference.crs:
        raise UserError("the image has map coordinates but no coordinate system. Set one with gdal_translate -a_srs.")
    return georeference


def _world_file(path: Path) -> Affine:
    """The geotransform in a.tfw, a.tifw or a.wld beside a.tif, and so on; the identity if there is none."""
    for ending in (f"{path.suffix[1:2]}{path.suffix[-1:]}w", f"{path.suffix[1:]}w", "wld"):
        for world in (path.with_suffix(f".{ending.lower()}"), path.with_suffix(f".{ending.upper()}")):
            if os.path.isfile(world):
                try:
                    with world.open(encoding="utf-8-sig") as file:
                        return affine.loadsw(file.read(4096))
                except OSError, ValueError:
                    raise UserError(f"cannot read six numbers from its world file {world.name}.") from None
    return Affine.identity()
