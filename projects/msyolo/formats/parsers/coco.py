"""COCO JSON (Lin et al. 2014), with boxes or polygons. `coco_files` finds the files and their images.

    "images":      [{"id": 0, "file_name": "001.jpg", "width": 958, "height": 808}]
    "categories":  [{"id": 1, "name": "airplane"}]
    "annotations": [{"image_id": 0, "category_id": 1, "bbox": [x, y, w, h], "segmentation": [[x1, y1, x2, y2, ...]]}]

An object with polygons is their minimum-area rectangle. Any other, including a run-length mask, is its `bbox`, turned
by CVAT's `attributes.rotation` if it has one. `iscrowd` means difficult. The classes are the categories in order of
id, without those that only group others, such as the first in a Roboflow export.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from msyolo.formats.discovery.coco_files import families, family_of, locate_images
from msyolo.formats.discovery.layout import ImageFiles, Layout, Size, Source, check_size
from msyolo.formats.discovery.listing import stem
from msyolo.formats.labels import Label, difficulty, numbers, turned_corners
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_text

MAX_BYTES = 512 * 2**20

_Row = tuple[int, dict[str, Any]]  # an item of one of the three lists, with its line
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}]')


def find(root: Path) -> list[Source]:
    """A source for each family of files. `instances_*` goes first, and then the family with the most splits."""
    found = families(root)
    ranks = [(next(iter(files.values())).name.startswith("instances"), len(files)) for files in found]
    return [
        _source(root, files)._replace(secondary=rank < max(ranks)) for files, rank in zip(found, ranks, strict=True)
    ]


def of_file(path: Path) -> Source:
    return _source(*family_of(path))


def _source(root: Path, files: dict[str, Path]) -> Source:
    return Source("coco", root, list(files.values())[:1], partial(_load, root, files))


def _load(root: Path, files: dict[str, Path], problems: Problems) -> Layout:
    splits, documents = {}, {}
    for split, path in files.items():
        if document := problems.attempt(path, _Document, path, problems):
            documents[path] = document
            splits[split] = problems.attempt(path, document.image_files, root, split, problems) or []
    classes = [name for document in documents.values() for name in document.classes()]
    notes = [f"The labels are read from {', '.join(str(path.relative_to(root)) for path in files.values())}."]
    return Layout(splits, lambda path, *rest: documents[path].parse(*rest), classes, notes if len(files) > 1 else [])


class _Document:
    """Ids are compared as text, since tools write 1 in one place and "1" in another."""

    def __init__(self, path: Path, problems: Problems) -> None:
        self.path = path
        rows = _read_rows(path)
        self._images = self._by_id(rows["images"], "file_name", problems)
        self._categories = self._by_id(rows["categories"], "name", problems)
        self._objects: dict[str, list[_Row]] = defaultdict(list)
        self._ids: dict[Path, str] = {}
        known = {str(image.get("id")) for _, image in rows["images"]}
        for line, item in rows["annotations"]:
            image_id = str(item.get("image_id"))
            self._objects[image_id].append((line, item))
            if image_id not in known:
                problems.error(path, line, f"{_named(item)}: no image has the id {quote(image_id)}.")

    def _by_id(self, rows: list[_Row], text_key: str, problems: Problems) -> dict[str, _Row]:
        found: dict[str, _Row] = {}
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

    def image_files(self, root: Path, split: str, problems: Problems) -> list[ImageFiles]:
        ids = sorted(self._images, key=lambda key: self._images[key][1]["file_name"])
        names = [self._images[key][1]["file_name"] for key in ids]
        images = locate_images(root, self.path, split, names) if names else []
        for key, name, image in zip(ids, names, images, strict=True):
            line = self._images[key][0]
            if not image.is_file():
                problems.error(self.path, line, f"there is no image {image}. Add it, or remove it from this file.")
            elif self._ids.setdefault(image, key) != key:
                problems.error(self.path, line, f"{quote(name)} is {image}, which another entry names too.")
        return [ImageFiles(stem(image.name) or image.name, image, self.path) for image in self._ids]

    def parse(self, image: Path, size: Size | None, problems: Problems) -> list[Label]:
        key = self._ids[image]
        line, item = self._images[key]
        check_size((item.get("width"), item.get("height")), size, image, self.path, line, problems)
        return problems.each(self.path, self._label, self._objects[key])

    def _label(self, row: _Row) -> Label:
        line, item = row
        try:
            category = str(item.get("category_id"))
            if category not in self._categories:
                raise LineError(self.path, line, f"no category has the id {quote(category)}.")
            crowd = any(difficulty(str(item.get(key) or 0), self.path, line) for key in ("iscrowd", "ignore"))
            return Label(self._categories[category][1]["name"].strip(), self._corners(line, item), crowd, line)
        except LineError as error:  # the whole file is often one line
            raise LineError(self.path, line, f"{_named(item)}: {error.args[2]}") from None

    def _corners(self, line: int, item: dict[str, Any]) -> list[float]:
        """OpenCV finds the rectangle: `geometry.polygon_to_rbox` loads torch, and its work is cubic in the points."""
        outline = item.get("segmentation")
        parts = (
            [] if not isinstance(outline, list) else outline if all(isinstance(p, list) for p in outline) else [outline]
        )
        if parts := list(filter(None, parts)):
            if any(len(part) % 2 for part in parts):
                raise LineError(self.path, line, "a polygon must be x1, y1, x2, y2, ... but has an odd length.")
            points = numbers([str(value) for part in parts for value in part], self.path, line)
            if len(points) >= 6:
                return cv2.boxPoints(cv2.minAreaRect(np.array(points, np.float32).reshape(-1, 2))).ravel().tolist()
        box = item.get("bbox")
        if not isinstance(box, list) or len(box) != 4:
            problem = f'expected a polygon, or a "bbox" of x, y, width and height, but found {quote(json.dumps(box))}.'
            raise LineError(self.path, line, problem)
        degrees = attributes.get("rotation", 0) if isinstance(attributes := item.get("attributes"), dict) else 0
        x, y, w, h, degrees = numbers(list(map(str, [*box, degrees])), self.path, line)
        if w < 0 or h < 0:
            raise LineError(self.path, line, f"the width or height in {box} is negative.")
        return turned_corners(x + w / 2, y + h / 2, w, h, math.radians(degrees))


def _named(annotation: dict[str, Any]) -> str:
    return f"annotation {quote(str(annotation['id']))}" if "id" in annotation else "an annotation"


def _read_rows(path: Path) -> dict[str, list[_Row]]:
    text = read_text(path, MAX_BYTES)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = f"cannot read the JSON: {error}."
        raise LineError(path, getattr(error, "lineno", 1), problem) from None
    if not isinstance(content, dict) or "images" not in content:
        raise LineError(path, 1, 'this is not a COCO dataset, which has "images", "annotations" and "categories".')
    lines = defaultdict(list)
    for key, line in _item_lines(text) if "\n" in text.rstrip() else ():
        lines[key].append(line)
    rows = {}
    for key in ("images", "categories", "annotations"):
        items = content.get(key) or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise LineError(path, None, f'"{key}" must be a list of objects.')
        rows[key] = list(zip(lines[key] + [1] * len(items), items, strict=False))
    return rows


def _item_lines(text: str) -> Iterator[tuple[str, int]]:
    """The top-level key and the line of each object one level down, since `json` keeps no lines."""
    key, depth, line, counted = "", 0, 1, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if depth == 1 and token == "{":
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            yield key, line
        elif depth == 1:
            key = token[1:-1]
        depth += (token == "{") - (token == "}")
