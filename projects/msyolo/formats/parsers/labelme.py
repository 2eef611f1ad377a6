"""LabelMe's JSON, which X-AnyLabeling writes too.

    a.jpg
    a.json     "shapes": [{"label": "ship", "shape_type": "polygon", "points": [[x, y], ...]}], in pixels

A `rectangle` is two opposite corners, or four in X-AnyLabeling. A `circle` is its centre and a point on its rim.
"""

import math
import re
from pathlib import Path

from msyolo.formats.discovery.layout import Size, check_size
from msyolo.formats.jsonfile import JsonFile, Row
from msyolo.formats.labels import Label, class_name, difficulty, least_rectangle, turned_corners, upright_corners
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, head, quote


def fits(path: Path) -> bool:
    return bool(re.search(rb'"shapes"\s*:\s*\[', head(path)))


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    file = JsonFile(path)
    file.require("shapes", "a LabelMe file")
    check_size((file.content.get("imageWidth"), file.content.get("imageHeight")), size, image, path, 1, problems)
    return problems.each(path, lambda row: _label(file, row), file.rows("shapes"))


def _label(file: JsonFile, row: Row) -> Label:
    line, shape = row
    points = file.points(shape.get("points"), line)
    kind, count = str(shape.get("shape_type") or "polygon").lower(), len(points) // 2
    if kind in ("rectangle", "rotation", "oriented_rectangle", "quadrilateral") and count == 4:
        corners = points
    elif kind in ("rectangle", "mask") and count == 2:  # a mask's points are its box
        corners = upright_corners(*points)
    elif kind == "circle" and count == 2:
        across = 2 * math.dist(points[:2], points[2:])
        corners = turned_corners(points[0], points[1], across, across, 0)
    elif kind == "polygon":
        corners = least_rectangle(points)
    else:
        problem = f"a {quote(kind)} of {count} points gives no box. Draw a rectangle or a polygon, or remove it."
        raise LineError(file.path, line, problem)
    difficult = difficulty(str(shape.get("difficult") or 0), file.path, line)
    return Label(class_name(shape.get("label"), file.path, line), corners, difficult, line)
