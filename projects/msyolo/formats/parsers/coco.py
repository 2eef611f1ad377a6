"""COCO JSON (Lin et al. 2014), with boxes or polygons. `coco_files` finds the files and their images.

    "images":      [{"id": 0, "file_name": "001.jpg", "width": 958, "height": 808}]
    "categories":  [{"id": 1, "name": "airplane"}]
    "annotations": [{"image_id": 0, "category_id": 1, "bbox": [x, y, w, h], "segmentation": [[x1, y1, x2, y2, ...]]}]

An object with polygons is their minimum-area rectangle. Any other, including a run-length mask, is its `bbox`, turned
by CVAT's `attributes.rotation` if it has one. A detector of upright boxes takes the `bbox` in either case.
`iscrowd` means difficult. The classes are the categories in order of id, without those that only group others, such as
the first in a Roboflow export.
"""

import json
import math
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from msyolo.formats.discovery.documents import Document, Entry
from msyolo.formats.discovery.layout import Size, check_size
from msyolo.formats.jsonfile import JsonFile, Row
from msyolo.formats.labels import Label, difficulty, floats, least_rectangle, numbers, turned_corners, upright_corners
from msyolo.formats.parsers import soda
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, head, quote

_KEY = re.compile(rb'"(images|annotations)"\s*:\s*\[')


def fits(path: Path) -> bool:
    text = head(path)
    return bool(_KEY.search(text)) and not text.lstrip().startswith(b"[") and not soda.fits(path)


def read(path: Path, problems: Problems) -> Document:
    file = _Document(path, problems)
    return Document(file.entries(), file.classes())


class _Document:
    """Ids are compared as text, since tools write 1 in one place and "1" in another."""

    def __init__(self, path: Path, problems: Problems) -> None:
        self.path = path
        file = JsonFile(path)
        file.require("images", "a COCO dataset")
        rows = {key: file.rows(key) for key in ("images", "categories", "annotations")}
        for _, item in rows["images"]:
            if "filename" in item:
                item.setdefault("file_name", item["filename"])
        for _, item in rows["categories"]:
            if isinstance(item.get("name"), int):
                item["name"] = str(item["name"])
        self._images = self._by_id(rows["images"], "file_name", problems)
        self._categories = self._by_id(rows["categories"], "name", problems)
        self._objects: dict[str, list[Row]] = defaultdict(list)
        known = {str(image.get("id")) for _, image in rows["images"]}
        for line, item in rows["annotations"]:
            image_id = str(item.get("image_id"))
            self._objects[image_id].append((line, item))
            if image_id not in known:
                problems.error(path, line, f"{_named(item)}: no image has the id {quote(image_id)}.")

    def _by_id(self, rows: list[Row], text_key: str, problems: Problems) -> dict[str, Row]:
        found: dict[str, Row] = {}
        for line, item in rows:
            if "id" not in item or not isinstance(item.get(text_key), str) or not item[text_key].strip():
                problems.error(self.path, line, f'expected an "id" and a "{text_key}" in {quote(json.dumps(item))}.')
            elif found.setdefault(str(item["id"]), (line, item))[1] is not item:
                problems.error(self.path, line, f"{quote(item[text_key])} repeats the id {quote(str(item['id']))}.")
        return found

    def classes(self) -> list[str]:
        used = {str(item.get("category_id")) for rows in self._objects.values() for _, item in rows}
        items = {key: item for key, (_, item) in self._categories.items()}
        groups = {
            str(item.get("supercategory")) for item in items.values() if item.get("supercategory") != item["name"]
        }
        ordered = sorted(items, key=lambda key: (len(key), key))
        return [items[key]["name"].strip() for key in ordered if key in used or items[key]["name"] not in groups]

    def entries(self) -> list[Entry]:
        return [Entry(item["file_name"], line, partial(self._parse, key)) for key, (line, item) in self._images.items()]

    def _parse(self, key: str, image: Path, size: Size | None, problems: Problems) -> list[Label]:
        line, item = self._images[key]
        check_size((item.get("width"), item.get("height")), size, image, self.path, line, problems)
        return problems.each(self.path, self._label, self._objects[key])

    def _label(self, row: Row) -> Label:
        line, item = row
        try:
            category = str(item.get("category_id"))
            if category not in self._categories:
                raise LineError(self.path, line, f"no category has the id {quote(category)}.")
            crowd = any(difficulty(str(item.get(key) or 0), self.path, line) for key in ("iscrowd", "ignore"))
            name, outline = self._categories[category][1]["name"].strip(), self._outline(line, item)
            return Label(name, outline or self._box(line, item), crowd, line, outline and _upright(item))
        except LineError as error:  # the whole file is often one line
            raise LineError(self.path, line, f"{_named(item)}: {error.args[2]}") from None

    def _outline(self, line: int, item: dict[str, Any]) -> list[float] | None:
        outline = item.get("segmentation")
        parts = (
            [] if not isinstance(outline, list) else outline if all(isinstance(p, list) for p in outline) else [outline]
        )
        if parts := list(filter(None, parts)):
            if any(len(part) % 2 for part in parts):
                raise LineError(self.path, line, "a polygon must be x1, y1, x2, y2, ... but has an odd length.")
            points = numbers([str(value) for part in parts for value in part], self.path, line)
            if len(points) >= 6:
                return least_rectangle(points)
        return None

    def _box(self, line: int, item: dict[str, Any]) -> list[float]:
        box = item.get("bbox")
        if not isinstance(box, list) or len(box) != 4:
            problem = f'expected a polygon, or a "bbox" of x, y, width and height, but found {quote(json.dumps(box))}.'
            remedy = ' Tools disagree on what five numbers mean, so write the four corners into "segmentation".'
            raise LineError(self.path, line, problem + remedy * (isinstance(box, list) and len(box) == 5))
        x, y, w, h, degrees = numbers(list(map(str, [*box, _rotation(item)])), self.path, line)
        if w < 0 or h < 0:
            raise LineError(self.path, line, f"the width or height in {box} is negative.")
        return turned_corners(x + w / 2, y + h / 2, w, h, math.radians(degrees))


def _named(annotation: dict[str, Any]) -> str:
    return f"annotation {quote(str(annotation['id']))}" if "id" in annotation else "an annotation"


def _rotation(annotation: dict[str, Any]) -> Any:
    return attributes.get("rotation", 0) if isinstance(attributes := annotation.get("attributes"), dict) else 0


def _upright(annotation: dict[str, Any]) -> list[float] | None:
    """The `bbox` beside a polygon, unless it is some other kind of box."""
    box = floats(list(map(str, box))) if isinstance(box := annotation.get("bbox"), list) else []
    if len(box) != 4 or _rotation(annotation) or not all(map(math.isfinite, box)) or min(box[2:]) <= 0:
        return None
    x, y, w, h = box
    return upright_corners(x, y, x + w, y + h)
