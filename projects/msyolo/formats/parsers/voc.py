"""Pascal VOC XML (Everingham et al. 2010), as LabelImg and CVAT write it, and the oriented forms built on it.

    JPEGImages/a.jpg
    Annotations/a.xml                      <object> with <name>, <difficult> and one box
    ImageSets/Main/{train,val,test}.txt    optional

| Format     | Box, in pixels                                                                           |
| Pascal VOC | <bndbox> with <xmin>, <ymin>, <xmax>, <ymax>; CVAT adds a `rotation` attribute in degrees  |
| roLabelImg | <robndbox> with <cx>, <cy>, <w>, <h> and a clockwise <angle> in radians, or a <bndbox>     |
| DIOR-R     | <robndbox> with four named corners                                                       |
| SSDD       | <rotated_bndbox> with <x1>, <y1>, ..., <y4>                                              |

Coordinates are taken as written, although the VOC challenge itself counts pixels from 1: labelling tools do not.
The classes are the names that occur, in alphabetical order.
"""

import math
from pathlib import Path

from msyolo.formats.discovery.layout import Size, check_size
from msyolo.formats.labels import Label, turned_corners, upright_corners
from msyolo.formats.parsers.xmlfile import Element, XmlFile
from msyolo.formats.problems import Problems

ROOT_TAG = "annotation"

_NUMBERED = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
_NAMED = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]
_SIGNS = {"ssdd": "rotated_bndbox", "dior-r": "robndbox/x_left_top", "rolabelimg": "robndbox"}


def dialect(path: Path) -> str | None:
    """The name of the oriented format that a file shows, if any."""
    root = XmlFile(path, ROOT_TAG).root
    return next((name for name, sign in _SIGNS.items() if root.find(f".//{sign}") is not None), None)


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    file = XmlFile(path, ROOT_TAG)
    if (declared := file.root.find("size")) is not None:
        sides = declared.findtext("width"), declared.findtext("height")
        check_size(sides, size, image, path, declared.sourceline, problems)
    return problems.each(path, lambda item: _label(file, item), file.root.iter("object"))


def _label(file: XmlFile, item: Element) -> Label:
    name = (file.find(item, "name").text or "").strip()
    if not name:
        raise file.error(item, "the object's <name> is empty.")
    return Label(name, _corners(file, item), file.difficult(item), item.sourceline)


def _corners(file: XmlFile, item: Element) -> list[float]:
    if (box := item.find("robndbox")) is not None:
        named = box.find(_NAMED[0]) is not None
        return file.numbers(box, _NAMED) if named else file.turned_box(box, ("cx", "cy", "w", "h", "angle"))
    if (box := item.find("rotated_bndbox")) is not None:
        return file.numbers(box, _NUMBERED)
    x1, y1, x2, y2 = file.numbers(file.find(item, "bndbox"), ("xmin", "ymin", "xmax", "ymax"))
    for attribute in item.iter("attribute"):
        if attribute.findtext("name") == "rotation":
            (degrees,) = file.numbers(attribute, ["value"])
            return turned_corners((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))
    return upright_corners(x1, y1, x2, y2)
