"""Label Studio's JSON export: a list of tasks, each with its image under "data" and regions under "annotations".

    "result": [{"type": "rectanglelabels", "value": {"x", "y", "width", "height", "rotation", "rectanglelabels"}}]

Values are percent of the image's sides. A rectangle turns clockwise, in pixels, about its first corner (x, y).
"""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msyolo.formats.discovery.documents import Document, Entry
from msyolo.formats.discovery.layout import Size, check_size
from msyolo.formats.jsonfile import JsonFile, Row
from msyolo.formats.labels import Label, class_name, least_rectangle, numbers, turned_corners
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, head, quote
from msyolo.imagery.images import IMAGE_SUFFIXES

_NO_REGIONS = ("choices", "textarea", "rating", "number", "taxonomy", "datetime", "relation", "labels")


def fits(path: Path) -> bool:
    return bool(re.match(rb'\s*\[.*?"(result|original_width)"\s*:', head(path), re.DOTALL))


def read(path: Path, problems: Problems) -> Document:
    file = JsonFile(path)
    return Document(problems.each(path, partial(_entry, file, problems), file.rows()))


def _entry(file: JsonFile, problems: Problems, row: Row) -> Entry | None:
    line, task = row
    data = task["data"] if isinstance(task.get("data"), dict) else {}
    # An address is only a name here. Local storage gives the file as `?d=folder/a.jpg`.
    names = [unquote(str(value).rpartition("?d=")[2].partition("?")[0]) for value in data.values()]
    names = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]
    if len(names) != 1:
        raise LineError(file.path, line, 'expected a task with one image under "data". Export as JSON, not JSON-MIN.')
    done = [
        each for each in file.objects(task.get("annotations"), "annotations", line) if not each.get("was_cancelled")
    ]
    done = [each for each in done if each.get("ground_truth")] or done
    if not done:
        problems.warn("Tasks with no annotation are left out", file.path, line, f"{quote(names[0])} is not labelled.")
        return None
    if done[1:]:
        message = f"{quote(names[0])} has {len(done)} annotations, and only the last is read."
        problems.warn("Of a task's several annotations, the last is read", file.path, line, message)
    return Entry(names[0], line, partial(_parse, file, line, file.objects(done[-1].get("result"), "result", line)))


def _parse(
    file: JsonFile, line: int, results: list[dict[str, Any]], image: Path, size: Size | None, problems: Problems
) -> list[Label]:
    regions = [each for each in results if each.get("type") not in _NO_REGIONS]
    for each in regions[:1]:
        check_size((each.get("original_width"), each.get("original_height")), size, image, file.path, line, problems)
    # A <Rectangle> with separate <Labels> gives two results of one id.
    named = {str(each.get("id")): each.get("value") for each in results if each.get("type") == "labels"}
    return problems.each(file.path, lambda each: _label(file, line, each, named, size or (1, 1)), regions)


def _label(file: JsonFile, line: int, result: dict[str, Any], named: dict[str, Any], size: Size) -> Label:
    path, kind, value = file.path, str(result.get("type")), result.get("value")
    if not isinstance(value, dict) or not kind.startswith(("rectangle", "polygon")):
        raise LineError(path, line, f"a {quote(kind)} gives no box. Draw a rectangle or a polygon, or remove it.")
    if numbers([str(result.get("image_rotation") or 0)], path, line)[0] % 360:
        raise LineError(path, line, "this region was saved on a turned image. Turn the image back, and save again.")
    other = named.get(str(result.get("id")))
    names = value.get(kind) or (other.get("labels") if isinstance(other, dict) else None)
    if not isinstance(names, list) or len(names) != 1:
        raise LineError(path, line, f"a region must have one label, not {quote(str(names))}.")
    if kind.startswith("polygon"):
        points = file.points(value.get("points"), line)
        corners = least_rectangle([each * size[index % 2] / 100 for index, each in enumerate(points)])
    else:
        words = [*(value.get(key) for key in ("x", "y", "width", "height")), value.get("rotation") or 0]
        *box, degrees = numbers(list(map(str, words)), path, line)
        x, y, w, h = (each * side / 100 for each, side in zip(box, size * 2, strict=True))
        turned = turned_corners(0, 0, w, h, math.radians(degrees))
        corners = [each - turned[index % 2] + (x, y)[index % 2] for index, each in enumerate(turned)]
    return Label(class_name(names[0], path, line), corners, False, line)
