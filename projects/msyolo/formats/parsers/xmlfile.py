"""An XML label file, in the encoding that it declares. Entities are refused, since they can expand without bound."""

import math
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

from lxml import etree

from msyolo.formats.labels import difficulty, number, numbers, turned_corners
from msyolo.formats.text import LineError, read_bytes

type Element = etree._Element
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=False, remove_comments=True)


class XmlFile:
    """An empty file is taken as an empty `root_tag`, that is, as background."""

    def __init__(self, path: Path, root_tag: str, limit: int | None = None) -> None:
        self.path = path
        data = read_bytes(path, limit)
        try:
            self.root = etree.fromstring(data if data.removeprefix(BOM_UTF8).strip() else f"<{root_tag}/>", _PARSER)
        except etree.XMLSyntaxError as error:
            remedy = "It must be well formed, and in UTF-8 or the encoding that it declares."
            raise LineError(path, error.lineno, f"cannot read the XML: {error.msg}. {remedy}") from None
        dtd = self.root.getroottree().docinfo.internalDTD
        if dtd is not None and (dtd.entities() or list(self.root.iter(etree.Entity))):
            raise self.error(self.root, "XML entities are not expanded. Remove them and the <!DOCTYPE>.")
        if self.root.tag != root_tag:
            raise self.error(self.root, f"expected <{root_tag}>, found <{self.root.tag}>.")

    def error(self, element: Element, problem: str) -> LineError:
        return LineError(self.path, element.sourceline, problem)

    def find(self, parent: Element, tag: str) -> Element:
        for element in parent.iterchildren(tag):
            return element
        raise self.error(parent, f"<{parent.tag}> has no <{tag}>.")

    def numbers(self, parent: Element, tags: Sequence[str]) -> list[float]:
        cells = (self.find(parent, tag) for tag in tags)
        return [number(cell.text or "", self.path, cell.sourceline) for cell in cells]

    def points(self, element: Element, pairs: Sequence[str]) -> list[float]:
        """x1, y1, x2, y2, ... from texts such as `12.5,30`."""
        if any(pair.count(",") != 1 for pair in pairs):
            raise self.error(element, "expected each point as `x,y`.")
        return numbers(",".join(pairs).split(","), self.path, element.sourceline)

    def turned_box(self, parent: Element, tags: Sequence[str]) -> list[float]:
        """The corners of a box whose `tags` hold its centre, its size and its clockwise angle in radians."""
        cx, cy, w, h, angle = self.numbers(parent, tags)
        if abs(angle) > math.tau + 0.01:
            problem = f"the angle {angle:g} looks like degrees, but <{tags[-1]}> is in radians."
            raise self.error(self.find(parent, tags[-1]), problem)
        return turned_corners(cx, cy, w, h, angle)

    def difficult(self, item: Element) -> bool:
        return difficulty(item.findtext("difficult", "").strip() or "0", self.path, item.sourceline)
