"""The part of a scene that counts: the ground that was labelled, or the share of it that a split holds."""

from dataclasses import replace

import numpy as np
import shapely

from msyolo.errors import UserError
from msyolo.formats.records import Sample
from msyolo.formats.text import quote
from msyolo.structures import Detections

_HELD_OUT = 0.2  # the share of a scene's objects
_HAIR = 0.01  # pixels by which rounding may move an edge


def only_polygons(shape: shapely.Geometry) -> shapely.Geometry:
    """Without the lines, points and slivers that are left where two outlines touch."""
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shape)))
    return shapely.MultiPolygon([part for part in parts if part.area > 0.25 * part.length])


def read_area(text: str) -> shapely.Geometry:
    """From the WKT that a checkpoint or a folder of tiles keeps."""
    area = shapely.from_wkt(text, on_invalid="ignore") if text.startswith(("POLYGON", "MULTIPOLYGON")) else None
    if area is None:
        raise UserError(f"The record of an area is damaged: {quote(text)}.")
    return only_polygons(area)


def share_ground(one: Sample, other: Sample) -> bool:
    """For two samples of the same image."""
    return one.area is None or other.area is None or not only_polygons(one.area & other.area).is_empty


def on_ground(found: Detections, sample: Sample) -> Detections:
    """The detections whose centre lies in the sample's area. Elsewhere, no label says whether they are right."""
    return found if sample.area is None else centred_in(found, sample.area)


def centred_in(found: Detections, area: shapely.Geometry) -> Detections:
    shapely.prepare(area)
    return found.take(shapely.intersects_xy(area, *found.polygons.mean(1).T))


def within(sample: Sample, area: shapely.Geometry) -> Sample | None:
    """The part of a sample in `area`, if any. An object that the area's edge cuts is marked difficult."""
    area = only_polygons(sample.ground & area)
    if area.is_empty:
        return None
    if only_polygons(sample.ground - area).is_empty:
        return sample
    shapes = shapely.convex_hull(shapely.linestrings(sample.polygons))
    inside, outside = area.buffer(-_HAIR), (shapely.box(0, 0, sample.width, sample.height) - area).buffer(-_HAIR)
    shapely.prepare([inside, outside])
    rows = np.flatnonzero(shapely.intersects(inside, shapes))
    return replace(
        sample,
        polygons=sample.polygons[rows],
        labels=sample.labels[rows],
        difficult=sample.difficult[rows] | shapely.intersects(outside, shapes[rows]),
        lines=[sample.lines[int(row)] for row in rows] if sample.lines else (),
        upright=None if sample.upright is None else sample.upright[rows],
        area=area,
    )


def divide(scene: Sample) -> tuple[Sample, Sample | None]:
    """A scene's part to train on, and a strip with about a fifth of its objects, unless they cannot be parted.

    The strip always lies at the far end of the longer side. So however the labels grow, the new strip and the old
    one share ground that no run has trained on.
    """
    axis = int(scene.height > scene.width)
    along = scene.polygons[..., axis]
    starts, ends = np.sort(along.min(1)), np.sort(along.max(1))
    edges = np.unique([starts, ends])
    cuts = np.round((edges[1:] + edges[:-1]) / 2)
    before, after = ends.searchsorted(cuts, "right"), len(along) - starts.searchsorted(cuts)
    costs = 2 * (len(along) - before - after) + abs(after - _HELD_OUT * len(along))
    costs[(before == 0) | (after == 0)] = np.inf
    if not np.isfinite(costs).any():
        return scene, None
    cut = cuts[costs.argmin()]
    strip = shapely.box(cut * (1 - axis), cut * axis, scene.width, scene.height)
    trained, held = within(scene, scene.ground - strip), within(scene, strip)
    if trained is None or held is None:
        return scene, None
    return replace(trained, whole=scene), replace(held, whole=scene)
