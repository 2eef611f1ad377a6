"""The detections of one image or many as a layer or a table, in longitude and latitude."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from msyolo.formats.parsers.csvfile import COLUMNS, csv_text
from msyolo.formats.text import printable
from msyolo.formats.writers.found import Found

_MEASURES = ("length_m", "width_m", "heading_deg")
_FIELDS = {"class": object, "score": float, **dict.fromkeys(_MEASURES, float), "image": object}


def _features(images: Sequence[Found]) -> list[dict[str, Any]]:
    return [feature for image in images for feature in image.features()]


def to_geojson(images: Sequence[Found]) -> str:
    return json.dumps({"type": "FeatureCollection", "features": _features(images)}) + "\n"


def to_geopackage(images: Sequence[Found]) -> bytes:
    """The layer `detections`. It holds MultiPolygons only if a box crosses the antimeridian."""
    import pyogrio  # slow to import

    features, file = _features(images), io.BytesIO()
    shapes = np.array([shapely.geometry.shape(each["geometry"]).wkb for each in features], object)
    multi = any(each["geometry"]["type"] != "Polygon" for each in features)
    pyogrio.raw.write(
        file,
        shapes,
        [np.array([each["properties"][name] for each in features], kind) for name, kind in _FIELDS.items()],
        list(_FIELDS),
        layer="detections",
        driver="GPKG",
        geometry_type="MultiPolygon" if multi else "Polygon",
        promote_to_multi=multi,
        crs="EPSG:4326",
        dataset_options={"VERSION": "1.2"},  # GDAL before 3.7 warns of the newest
    )
    return file.getvalue()


def to_csv(images: Sequence[Found]) -> str:
    """A line for each box, in pixels. On the ground, GDAL and QGIS take the column `WKT` as its shape."""
    lines: list[Sequence[Any]] = [[*COLUMNS, "score", *_MEASURES, "WKT"]]
    for image in images:
        places = [
            [*map(each["properties"].get, _MEASURES), shapely.geometry.shape(each["geometry"]).wkt]
            for each in image.features()
        ]
        rows = zip(image.rows(), places or [[""] * 4] * len(image.detections.scores), strict=True)
        name = printable(image.path)
        lines += [[name, image.classes[label], *corners, score, *place] for (corners, label, score), place in rows]
    return csv_text(lines)
