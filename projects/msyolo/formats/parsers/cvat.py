"""CVAT's own XML, "CVAT for images 1.1".

    images/a.jpg
    annotations.xml     <image name width height>, each with <box>, <polygon>, <ellipse> or <mask>, in pixels

A `rotation` is in degrees, clockwise about the centre. The export of a project gives each image a `subset`.
"""

import math
import re
from functools import partial
from pathlib import Path

from msyolo.formats.discovery.documents import Document, Entry
from msyolo.formats.discovery.layout import UNSPLIT, Size, check_size, split_of
from msyolo.formats.jsonfile import MAX_BYTES
from msyolo.formats.labels import Label, class_name, difficulty, least_rectangle, numbers, turned_corners
from msyolo.formats.parsers.xmlfile import Element, XmlFile
from msyolo.formats.problems import Problems
from msyolo.formats.text import head


def fits(path: Path) -> bool:
    return bool(re.search(rb"<annotations[\s>]", head(path)))


def read(path: Path, problems: Problems) -> Document:
    file = XmlFile(path, "annotations", MAX_BYTES)
    if (track := file.root.find("track")) is not None:
        raise file.error(track, 'tracks are not read. Export the task as "CVAT for images".')
    images = file.root.findall("image")
    splits = [split_of(image.get("subset", "")) for image in images]
    splits = splits if all(splits) else [UNSPLIT] * len(splits)
    entries = [
        Entry(image.get("name", ""), image.sourceline, partial(_parse, file, image), split)
        for image, split in zip(images, splits, strict=True)
    ]
    return Document(entries)


def _parse(file: XmlFile, item: Element, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    check_size((item.get("width"), item.get("height")), size, image, file.path, item.sourceline, problems)
    return problems.each(file.path, partial(_label, file), (shape for shape in item if shape.tag != "tag"))


def _label(file: XmlFile, shape: Element) -> Label:
    place = file.path, shape.sourceline
    difficult = difficulty((shape.findtext("attribute[@name='difficult']") or "0").strip(), *place)
    return Label(class_name(shape.get("label"), *place), _corners(file, shape), difficult, shape.sourceline)


def _corners(file: XmlFile, shape: Element) -> list[float]:
    def values(*names: str) -> list[float]:
        return numbers([shape.get(name, "") for name in names], file.path, shape.sourceline)

    if shape.tag == "polygon":
        return least_rectangle(file.points(shape, shape.get("points", "").split(";")))
    if shape.tag == "box":
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "ellipse":
        cx, cy, rx, ry = values("cx", "cy", "rx", "ry")
        x1, y1, x2, y2 = cx - rx, cy - ry, cx + rx, cy + ry
    elif shape.tag == "mask":
        x1, y1, width, height = values("left", "top", "width", "height")
        x2, y2 = x1 + width, y1 + height
    else:
        raise file.error(shape, f"<{shape.tag}> gives no box. Draw a rectangle or a polygon, or remove it.")
    degrees = values("rotation")[0] if shape.get("rotation") else 0
    return turned_corners((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))
