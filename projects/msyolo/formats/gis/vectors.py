"""GeoJSON, GeoPackage and Shapefile, read so that none can name a URL or another file.

GDAL picks a driver by content, follows a GeoJSON's `crs` link, and runs a GeoPackage's views and virtual tables. So it
never sees GeoJSON, and it gets the other two as vetted copies in an empty folder.
"""

import re
import shutil
import sqlite3
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from msyolo.formats.discovery.listing import child
from msyolo.formats.jsonfile import MAX_BYTES, JsonFile
from msyolo.formats.text import LineError, check_length, head, quote

SUFFIXES = (".geojson", ".gpkg", ".shp")
POLYGONS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)

_CRS_NAME = re.compile(r"(?:urn:ogc:def:crs:)?(EPSG|ESRI|OGC):(?:[\d.]*:)?(\w+)", re.IGNORECASE)
_RUNS_CODE = re.compile(r"\bvirtual\b.*\busing\b", re.IGNORECASE | re.DOTALL)
_SPATIAL_INDEX = re.compile(r'create virtual table\s+("[^"]*"|\w+)\s+using\s+rtree\s*\(', re.IGNORECASE)


class Layer(NamedTuple):
    """Features, with their `fields` by lower-case name. `lines` are those of a GeoJSON file, or else feature ids."""

    path: Path
    name: str
    crs: CRS
    shapes: np.ndarray  # (N,) of shapely geometries, or None
    fields: dict[str, Sequence[Any]]
    lines: Sequence[int]

    @property
    def is_area(self) -> bool:
        return self.name.casefold() in ("area", "areas", "aoi")


def read_layers(path: Path) -> list[Layer]:
    """The layers of a file. Only those of a GeoPackage have names."""
    try:
        if path.suffix.lower() not in (".gpkg", ".shp"):
            return [_read_geojson(path)]
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            copy = Path(scratch, f"layers{path.suffix.lower()}")
            names = _copy_geopackage(path, copy) if copy.suffix == ".gpkg" else _copy_shapefile(path, copy)
            return [_read_layer(path, copy, name) for name in names]
    except (DataLayerError, DataSourceError, CRSError, ShapelyError, sqlite3.Error, UnicodeError) as error:
        raise LineError(path, None, f"cannot read the layer: {error!s:.200}") from None


def _copy_geopackage(path: Path, copy: Path) -> list[str]:
    check_length(path, MAX_BYTES)
    # SQLite's own copy includes the edits that an open GIS still keeps in the -wal file.
    source = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    with closing(source), closing(sqlite3.connect(copy)) as target:
        source.backup(target)
        for kind, name, sql in target.execute("SELECT type, name, coalesce(sql, '') FROM sqlite_master"):
            if kind == "view" or (_RUNS_CODE.search(sql) and not _SPATIAL_INDEX.match(sql)):
                problem = f"{quote(name)} is a view or a virtual table, which could open other files."
                raise LineError(path, None, f"{problem} Export the labels to a new GeoPackage.")
        return [name for (name,) in target.execute("SELECT table_name FROM gpkg_contents WHERE data_type = 'features'")]


def _copy_shapefile(path: Path, copy: Path) -> list[str]:
    if not head(path).startswith(b"\0\0\x27\x0a"):
        raise LineError(path, None, "this is not a Shapefile.")
    for suffix in (".shp", ".shx", ".dbf", ".prj", ".cpg"):
        if part := child(path.parent, f"{path.stem}{suffix}".lower()):
            check_length(part, MAX_BYTES)
            shutil.copyfile(part, copy.with_suffix(suffix))
        elif suffix != ".cpg":
            raise LineError(
                path, None, f"the Shapefile lacks its {suffix} file. Copy it too, or export the layer again."
            )
    return [""]


def _read_layer(path: Path, copy: Path, name: str) -> Layer:
    meta, ids, shapes, columns = pyogrio.raw.read(copy, layer=name or None, force_2d=True, return_fids=True)
    crs = CRS.from_user_input(meta["crs"]) if meta["crs"] else None
    if crs is None or crs.is_engineering or crs.name.startswith("Undefined"):
        raise LineError(path, None, "the layer has no coordinate system. Assign one, and export it again.")
    fields = {field.casefold(): column.tolist() for field, column in zip(meta["fields"], columns, strict=True)}
    return Layer(path, name, crs, shapely.from_wkb(shapes, on_invalid="fix"), fields, ids.tolist())


def _read_geojson(path: Path) -> Layer:
    file = JsonFile(path)
    file.require("features", "a GeoJSON FeatureCollection")
    rows = file.rows("features")
    shapes = np.full(len(rows), None, object)
    fields: dict[str, Any] = {}
    for index, (line, feature) in enumerate(rows):
        try:
            shapes[index] = shapely.geometry.shape(feature["geometry"]) if feature.get("geometry") else None
            for key, value in (feature.get("properties") or {}).items():
                fields.setdefault(key.casefold(), _Sparse())[index] = value
        except (ShapelyError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise LineError(path, line, f"feature {index + 1} is not valid GeoJSON: {error!s:.120}") from None
    crs = _named_crs(path, file.content.get("crs"))
    if crs.is_geographic and (abs(shapely.get_coordinates(shapes)) > (360, 90)).any():
        problem = "the coordinates are not longitude and latitude. Export the layer again, with its coordinate system."
        raise LineError(path, None, problem)
    return Layer(path, "", crs, shapes, fields, [line for line, _ in rows])


class _Sparse(dict[int, Any]):
    """A column of a property that only some features have."""

    def __missing__(self, index: int) -> None:
        return None


def _named_crs(path: Path, member: Any) -> CRS:
    """RFC 7946 has only longitude and latitude, but a GIS still writes the older `crs` member for anything else."""
    match member:
        case None:
            return CRS("OGC:CRS84")
        case {"type": "name", "properties": {"name": str(name)}} if code := _CRS_NAME.fullmatch(name):
            return CRS.from_authority(code[1].upper(), code[2])
    raise LineError(path, None, '"crs" must name a code such as EPSG:32631. A link is never followed.')
