"""One labelled object, and the reading of lines, numbers and names that all label files share."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msyolo.errors import UserError

MAX_FILE_BYTES = 32 * 2**20
MAX_COORDINATE = 1e6

# Tiling tools write 2 for an object that a seam cuts.
_DIFFICULT = {"0": False, "1": True, "2": True, "false": False, "true": True}


class Label(NamedTuple):
    """An object as its file gives it. `kind` is a class name, or an index where the dataset has no names."""

    kind: str | int
    corners: Sequence[float]  # x1, y1, ..., x4, y4 in pixels
    difficult: bool
    line: int


class LineError(UserError):
    """A mistake in a file. `line` is None where no single line is to blame."""

    def __init__(self, path: Path, line: int | None, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        path, line, problem = self.args
        return f"{path}:{line}: {problem}" if line else f"{path}: {problem}"


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    limit = limit or MAX_FILE_BYTES
    if path.stat().st_size > limit:
        raise LineError(path, None, f"the file is over {limit // 2**20} MiB, too large for a label file.")
    return path.read_bytes()


def read_text(path: Path, limit: int | None = None) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LineError(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and stripped text of each line that is not blank."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if text := line.strip():
            yield number, text


def numbers(words: Sequence[str], path: Path, line: int) -> list[float]:
    values = []
    for word in words:
        try:
            value = float(word)
        except ValueError:
            raise LineError(path, line, f"expected a number such as 12.5, found {quote(word)}.") from None
        if not abs(value) <= MAX_COORDINATE:  # NaN fails this too
            raise LineError(path, line, f"{quote(word)} is not a finite number within {MAX_COORDINATE:,.0f} of 0.")
        values.append(value)
    return values


def difficulty(word: str, path: Path, line: int) -> bool:
    if (difficult := _DIFFICULT.get(word.lower().removesuffix(".0"))) is None:
        raise LineError(path, line, f"the difficulty must be 0, 1 or 2, not {quote(word)}.")
    return difficult


def upright_corners(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def turned_corners(cx: float, cy: float, w: float, h: float, angle: float) -> list[float]:
    """The corners of a box turned clockwise on screen by `angle` radians, as in `msyolo.geometry`."""
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = (-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)
    return [value for x, y in offsets for value in (cx + x * cos - y * sin, cy + x * sin + y * cos)]


def are_fractions(values: Sequence[float]) -> bool:
    """Whether coordinates look normalised, since no object is labelled inside an image's first pixel."""
    return all(abs(value) < 1.5 for value in values) and any(value % 1 for value in values)


def fold(name: str) -> str:
    """A name without its letter case, and with its accents in one form: macOS stores them apart from the letters."""
    return unicodedata.normalize("NFC", name).casefold()


def quote(text: str) -> str:
    """Users' text, made short and printable for a message."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def some(items: Sequence[str]) -> str:
    """The first few of a list, for a message."""
    return ", ".join(items[:8]) + (f" and {len(items) - 8:,} more" if len(items) > 8 else "")
