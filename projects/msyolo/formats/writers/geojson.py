"""Detections as an RFC 7946 layer, measured on the ground whatever the image's projection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from msyolo.geometry import polygon_to_rbox
from msyolo.imagery.georeference import Georeference
from msyolo.structures import Detections

_DECIMALS, _FINE_DECIMALS = 8, 12  # of a degree: a millimetre, and far less
_FINE = 0.02  # metres a pixel, below which a millimetre shows


def feature_collection(found: Detections, classes: Sequence[str], georeference: Georeference) -> dict[str, Any]:
    """One feature per box, with `class`, `score`, `length_m`, `width_m` and `heading_deg`.

    The heading is that of the long side, clockwise from true north and under 180: a box has no bow.
    """
    lonlat = georeference.to_lonlat(found.polygons)
    ground = _east_and_north(lonlat)
    _, _, lengths, widths, angles = polygon_to_rbox(torch.from_numpy(ground)).numpy().T
    anticlockwise = np.arctan2(ground[..., 1], ground[..., 0]).argsort(1)
    rings = np.take_along_axis(lonlat, anticlockwise[:, [0, 1, 2, 3, 0], None], 1)
    is_fine = lengths.sum() < _FINE * np.ptp(found.polygons, axis=1).max(1).sum()
    features = [
        {
            "type": "Feature",
            "properties": {
                "class": classes[label],
                "score": round(float(score), 4),
                "length_m": round(float(length), 3),
                "width_m": round(float(width), 3),
                "heading_deg": round(90 - float(np.degrees(angle)), 2) % 180,
            },
            "geometry": _geometry(ring, _FINE_DECIMALS if is_fine else _DECIMALS),
        }
        for ring, label, score, length, width, angle in zip(
            rings, found.labels, found.scores, lengths, widths, angles, strict=True
        )
    ]
    return {"type": "FeatureCollection", "features": features}


def _east_and_north(lonlat: NDArray[np.float64]) -> NDArray[np.float64]:
    """(N, 4, 2) degrees -> (N, 4, 2) metres from each box's centre, by distance and bearing on the ellipsoid."""
    from pyproj import Geod  # slow to import, and a plain image does without

    earth, first, opposite = Geod(ellps="WGS84"), lonlat[:, 0].T, lonlat[:, 2].T
    bearings, _, diagonals = earth.inv(*first, *opposite)
    centres = np.repeat(earth.fwd(first[0], first[1], bearings, diagonals / 2)[:2], 4, axis=1)
    bearings, _, distances = earth.inv(*centres, *lonlat.reshape(-1, 2).T)
    return (distances * [np.sin(np.radians(bearings)), np.cos(np.radians(bearings))]).T.reshape(-1, 4, 2)


def _geometry(ring: NDArray[np.float64], decimals: int) -> dict[str, Any]:
    """A closed ring (5, 2) as a Polygon, or cut in two where it crosses the antimeridian (section 3.1.9)."""
    if np.ptp(ring[:, 0]) <= 180:
        return {"type": "Polygon", "coordinates": [ring.round(decimals).tolist()]}
    whole = shapely.MultiPoint(np.stack([ring[:, 0] % 360, ring[:, 1]], -1)).convex_hull
    parts = []
    for west, turn in ((0, 0), (180, 360)):
        part = whole.intersection(shapely.box(west, -90, west + 180, 90))
        if part.area:
            corners = shapely.get_coordinates(part)[:: 1 if part.exterior.is_ccw else -1]
            parts.append([(corners - (turn, 0)).round(decimals).tolist()])
    return {"type": "MultiPolygon", "coordinates": parts}
