"""SODA-A: 2,513 large aerial images of small objects in nine classes (Cheng et al. 2023).

    Images/00001.jpg
    Annotations/train/00001.json     "annotations": [{"poly": [x1, y1, ..., x4, y4], "category_id": 0}], in pixels,
                                     with "categories" and one object under "images"

The category `ignore` is no class. It outlines ground that is not labelled.
"""

import re
from pathlib import Path

import numpy as np
import shapely

from msyolo.formats.discovery.layout import Size, check_size
from msyolo.formats.jsonfile import JsonFile, Row
from msyolo.formats.labels import Ground, Label, class_name, quadrilateral
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, head, quote


def fits(path: Path) -> bool:
    text = head(path)
    return bool(re.search(rb'"images"\s*:\s*\{|"poly"\s*:\s*\[', text)) and not re.search(rb'"images"\s*:\s*\[', text)


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label | Ground]:
    file = JsonFile(path)
    file.require("annotations", "a SODA-A file")
    if isinstance(declared := file.content.get("images"), dict):
        check_size((declared.get("width"), declared.get("height")), size, image, path, 1, problems)
    names = {str(item.get("id")): class_name(item.get("name"), path, line) for line, item in file.rows("categories")}
    ignored = []

    def label(row: Row) -> Label | None:
        line, item = row
        category, points = str(item.get("category_id")), file.points(item.get("poly"), line)
        if category not in names:
            raise LineError(path, line, f"no category has the id {quote(category)}.")
        if names[category].casefold() != "ignore":
            return Label(names[category], quadrilateral(points), False, line)
        if len(points) >= 6:
            ignored.append(shapely.make_valid(shapely.Polygon(np.reshape(points, (-1, 2)))))
        return None

    labels = problems.each(path, label, file.rows("annotations"))
    return [*labels, *([Ground(shapely.box(0, 0, *size) - shapely.union_all(ignored))] if ignored and size else [])]
