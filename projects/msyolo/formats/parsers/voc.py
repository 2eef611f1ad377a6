"""Pascal VOC XML (Everingham et al. 2010), as LabelImg and CVAT write it, and the oriented forms built on it.

    JPEGImages/a.jpg
    Annotations/a.xml                      <object> with <name>, <difficult> and one of `_GEOMETRIES`, in pixels
    ImageSets/Main/{train,val,test}.txt    optional

Coordinates are taken as written, although the VOC challenge itself counts pixels from 1: labelling tools do not.
The classes are the names that occur, in alphabetical order.
"""

import itertools
import math
import re
from collections.abc import Callable
from pathlib import Path

from msyolo.formats.discovery.layout import Size, check_size
from msyolo.formats.labels import Label, floats, quadrilateral, turned_corners, upright_corners
from msyolo.formats.parsers.xmlfile import Element, XmlFile
from msyolo.formats.problems import Problems

ROOT_TAG = "annotation"

_NAMED = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]
_RSDD = "polarization and resolution and object/robndbox"
# The XPath that shows each oriented format.
DIALECTS = {
    "ssdd": ".//rotated_bndbox",
    "dior-r": ".//robndbox/x_left_top",
    "rsdd-sar": _RSDD,
    "rolabelimg": ".//robndbox",
    "fair1m": ".//possibleresult",
}
_LIKE_GEOMETRY = re.compile(r"angle|^rot|theta|orient|poly|segm$|points|box|obb|^[xy]\d$", re.IGNORECASE)


def shows(sign: str, path: Path) -> bool:
    return bool(XmlFile(path, ROOT_TAG).root.xpath(sign))


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    file = XmlFile(path, ROOT_TAG)
    if (declared := file.root.find("size")) is not None:
        sides = declared.findtext("width"), declared.findtext("height")
        check_size(sides, size, image, path, declared.sourceline, problems)
    geometries = _GEOMETRIES | ({"robndbox": _long_side_first} if file.root.xpath(_RSDD) else {})
    return problems.each(path, lambda item: _label(file, item, geometries), file.root.iter("object"))


def _label(file: XmlFile, item: Element, geometries: dict[str, _Geometry]) -> Label:
    holder = next(item.iterchildren("possibleresult"), item)
    name = (file.find(holder, "name").text or "").strip()
    if not name:
        raise file.error(item, "the object's <name> is empty.")
    for tag, read in geometries.items():
        if (box := item.find(tag)) is not None and len(box):
            return Label(name, read(file, box), file.difficult(item), item.sourceline)
    _refuse_other_geometry(file, item)
    raise file.error(item, "<object> has no <bndbox>.")


def _numbered(file: XmlFile, box: Element) -> list[float]:
    """<x1>, <y1>, ..., <y4>, and any further points."""
    more = itertools.takewhile(lambda corner: box.find(f"x{corner}") is not None, itertools.count(5))
    first = 0 if box.find("x0") is not None and box.find("x4") is None else 1
    corners = [*range(first, first + 4), *more]
    return quadrilateral(file.numbers(box, [f"{axis}{corner}" for corner in corners for axis in "xy"]))


def _turned(file: XmlFile, box: Element) -> list[float]:
    return file.turned_box(box, ("cx", "cy", "w", "h", "angle"))


def _long_side_first(file: XmlFile, box: Element) -> list[float]:
    """RSDD-SAR's angle is that of the long side, which it calls <h>."""
    w, h = file.numbers(box, "wh")
    return file.turned_box(box, ("cx", "cy", *("hw" if h > w else "wh"), "angle"))


def _listed(file: XmlFile, box: Element) -> list[float]:
    if (unit := box.getparent().findtext("coordinate", "pixel").strip()).lower() != "pixel":
        raise file.error(box, f"the points must be in pixels, not {unit!r:.40}.")
    return quadrilateral(file.points(box, [point.text or "" for point in box]))


def _upright(file: XmlFile, box: Element) -> list[float]:
    x1, y1, x2, y2 = file.numbers(box, ("xmin", "ymin", "xmax", "ymax"))
    _refuse_other_geometry(file, box.getparent())
    for attribute in box.getparent().iter("attribute"):
        if attribute.findtext("name") == "rotation":
            (degrees,) = file.numbers(attribute, ["value"])
            return turned_corners((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))
    return upright_corners(x1, y1, x2, y2)


def _refuse_other_geometry(file: XmlFile, item: Element) -> None:
    """An angle or outline that went unread would leave an upright box in place of an oriented one."""
    for other in (*item.iterchildren("*"), *item.iterfind("bndbox/*")):
        words = " ".join(other.itertext()).replace(",", " ").split()
        if other.tag != "bndbox" and _LIKE_GEOMETRY.search(other.tag) and any(floats(words)):
            raise file.error(
                other,
                f"<{other.tag}> is not a geometry that we know, and tools disagree on the unit and sign of angles. "
                "Write the corners as <polygon> with <x1>, <y1>, ..., <y4>, or give DOTA text labels instead.",
            )


_Geometry = Callable[[XmlFile, Element], list[float]]
# An object's box is the first of these that it has.
_GEOMETRIES: dict[str, _Geometry] = {
    "robndbox[x_left_top]": lambda file, box: file.numbers(box, _NAMED),  # DIOR-R, MAR20
    "robndbox": _turned,  # roLabelImg
    "rotated_bndbox": _numbered,  # SSDD
    "polygon": _numbered,  # DroneVehicle, ShipRSImageNet
    "points": _listed,  # FAIR1M
    "bndbox": _upright,  # Pascal VOC; CVAT adds a `rotation` attribute in degrees
    "point": lambda file, box: file.numbers(box, "xy") * 4,  # DroneVehicle's few stray clicks, which have no area
}
