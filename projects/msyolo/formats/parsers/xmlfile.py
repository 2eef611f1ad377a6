"""An XML label file, with the lines of its elements. Entities are refused, since they can expand without bound."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from msyolo.errors import UserError
from msyolo.formats.labels import MAX_COORDINATE, difficulty, numbers, turned_corners
from msyolo.formats.text import LineError, read_bytes


class XmlFile:
    """An empty file is taken as an empty `root_tag`, that is, as background."""

    def __init__(self, path: Path, root_tag: str) -> None:
        self.path = path
        self._data = read_bytes(path)
        if not self._data.removeprefix(b"\xef\xbb\xbf").strip():
            self._data = f"<{root_tag}/>".encode()
        try:
            self._refuse_entities()
            self.root = fromstring(self._data)
        except (expat.ExpatError, ParseError) as error:
            line = error.position[0] if isinstance(error, ParseError) else error.lineno
            problem = f"cannot read the XML: {expat.ErrorString(error.code)}."
            raise LineError(path, line, f"{problem} It must be well formed, and saved as UTF-8.") from None
        except UserError:
            raise
        except (ValueError, LookupError):
            raise LineError(path, 1, "the declared encoding is not supported. Save the file as UTF-8.") from None
        if self.root.tag != root_tag:
            raise self.error(self.root, f"expected <{root_tag}>, found <{self.root.tag}>.")

    def _refuse_entities(self) -> None:
        """Entities are declared before the first element, so this reads no further."""
        parser = expat.ParserCreate()

        def refuse(*_: object) -> None:
            raise LineError(self.path, parser.CurrentLineNumber, "XML entities are not expanded. Remove this one.")

        def stop(*_: object) -> None:
            raise StopIteration

        parser.EntityDeclHandler, parser.StartElementHandler = refuse, stop
        with suppress(StopIteration):
            parser.Parse(self._data, True)

    @cached_property
    def _lines(self) -> dict[Element, int]:
        """ElementTree keeps no lines. Finding them costs three times the parse, so it waits until one is needed."""
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._data, True)
        return dict(zip(self.root.iter(), lines, strict=True))

    def line(self, element: Element) -> int:
        return self._lines[element]

    def error(self, element: Element, problem: str) -> LineError:
        return LineError(self.path, self.line(element), problem)

    def every(self, tag: str) -> list[tuple[int, Element]]:
        """The line and element of each `tag`. Labelling tools give each its own line, which is quick to find."""
        elements, start = list(self.root.iter(tag)), f"<{tag}>".encode()
        lines, line = [], 1
        for before in self._data.split(start)[:-1]:
            line += before.count(b"\n")
            lines.append(line)
        if len(lines) != len(elements) or line == 1:
            lines = list(map(self.line, elements))
        return list(zip(lines, elements, strict=True))

    def find(self, parent: Element, tag: str) -> Element:
        element = parent.find(tag)
        if element is None:
            raise self.error(parent, f"<{parent.tag}> has no <{tag}>.")
        return element

    def numbers(self, parent: Element, tags: Sequence[str]) -> list[float]:
        try:
            values = [float(parent.findtext(tag, "")) for tag in tags]
        except ValueError:
            values = [math.nan]
        if math.hypot(*values) <= MAX_COORDINATE:
            return values
        # Something is amiss, so it is worth finding the lines.
        cells = [self.find(parent, tag) for tag in tags]
        return [numbers([cell.text or ""], self.path, self.line(cell))[0] for cell in cells]

    def turned_box(self, parent: Element, tags: Sequence[str]) -> list[float]:
        """The corners of a box whose `tags` hold its centre, its size and its clockwise angle in radians."""
        cx, cy, w, h, angle = self.numbers(parent, tags)
        if abs(angle) > math.tau + 0.01:
            problem = f"the angle {angle:g} looks like degrees, but <{tags[-1]}> is in radians."
            raise self.error(self.find(parent, tags[-1]), problem)
        return turned_corners(cx, cy, w, h, angle)

    def difficult(self, item: Element, line: int) -> bool:
        return difficulty(item.findtext("difficult", "").strip() or "0", self.path, line)
