"""A JSON label file, with the line of each object, which `json` does not keep."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from msyolo.formats.labels import numbers
from msyolo.formats.text import LineError, quote, read_text

MAX_BYTES = 512 * 2**20
"""For a file that labels many images, or a whole scene."""

Row = tuple[int, dict[str, Any]]  # an item of a list, with its line
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}]')


class JsonFile:
    def __init__(self, path: Path) -> None:
        self.path, text = path, read_text(path, MAX_BYTES)
        try:
            self.content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise LineError(path, getattr(error, "lineno", 1), f"cannot read the JSON: {error}.") from None
        self._lines = _item_lines(text, isinstance(self.content, dict)) if "\n" in text.rstrip() else {}

    def require(self, key: str, kind: str) -> None:
        if not isinstance(self.content, dict) or key not in self.content:
            raise LineError(self.path, 1, f'this is not {kind}, which has "{key}".')

    def rows(self, key: str = "") -> list[Row]:
        """The objects in the list under a top-level key, or in the file's own list."""
        items = self.objects(self.content.get(key) if key else self.content, key or "the file", None)
        return list(zip(self._lines.get(key, []) + [1] * len(items), items, strict=False))

    def objects(self, items: Any, name: str, line: int | None) -> list[dict[str, Any]]:
        if items and (not isinstance(items, list) or not all(isinstance(item, dict) for item in items)):
            raise LineError(self.path, line, f'"{name}" must be a list of objects.')
        return items or []

    def points(self, value: Any, line: int) -> list[float]:
        """x1, y1, x2, y2, ... from such a list, or from a list of pairs."""
        flat = value
        if isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
            flat = [each for pair in value for each in pair]
        if not flat or not isinstance(flat, list) or len(flat) % 2:
            raise LineError(self.path, line, f"expected points with an x and a y, found {quote(json.dumps(value))}.")
        return numbers(list(map(str, flat)), self.path, line)


def _item_lines(text: str, keyed: bool) -> dict[str, list[int]]:
    """The lines of the objects one level down, by their top-level key."""
    lines = defaultdict(list)
    key, depth, line, counted = "", 0 if keyed else 1, 1, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if depth == 1 and token == "{":
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            lines[key].append(line)
        elif depth == 1:
            key = token[1:-1]
        depth += (token == "{") - (token == "}")
    return lines
