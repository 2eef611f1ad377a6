"""DOTA text (Xia et al. 2018; the DOTA images are for academic use only), for whole scenes or tiles.

    images/P0706.png
    labelTxt/P0706.txt     one `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]` per line, in pixels

MMRotate's name for the label folder, `annfiles/`, works too; under other names the lines themselves show the format.
Header lines such as `gsd:0.26` are skipped. The classes are the names that occur, in alphabetical order.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msyolo.errors import UserError
from msyolo.formats.discovery.folders import Folders
from msyolo.formats.discovery.layout import Size
from msyolo.formats.labels import Label, are_fractions, difficulty, floats, numbers
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_lines

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
_SCORE = re.compile(r"0\.\d{4}|1\.0000")  # as predict.py writes it, in the place of the difficulty
_COORDINATE = re.compile(r"-?\d+\.\d\d")  # as `line_of` writes it, and so no class index


def fits(folders: Folders) -> bool:
    """Whether text files are DOTA's rather than YOLO's, whose lines hold only numbers."""
    if folders.label_name.casefold().startswith(("labeltxt", "annfiles")):
        return True
    for path in folders.examples():
        with suppress(UserError, OSError):
            for _, text in read_lines(path):
                words = text.split()
                named = len(words) >= 9 and floats(words[:8]) and not floats(words[8:9])
                return bool(_HEADER.match(text) or named)
    return False


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    return problems.each(path, lambda row: _label(path, *row), read_lines(path))


def line_of(corners: Iterable[float], name: str, last: object) -> str:
    """A line to write. `name` has no space, and `last` is a difficulty or a score."""
    return f"{' '.join(f'{value:.2f}' for value in corners)} {name} {last}\n"


def _label(path: Path, line: int, text: str) -> Label | None:
    if _HEADER.match(text):
        return None
    words = text.split()
    if are_fractions(floats(words[1:8])):  # the first word may be YOLO's class index
        problem = f"{quote(text)} looks normalised, but DOTA text is in pixels. YOLO labels belong in labels/."
        raise LineError(path, line, problem)
    flagged = len(words) > 9 and bool(floats(words[-1:]) or words[-1].lower() in ("true", "false"))
    name = words[8 : len(words) - flagged]
    # A name may have several words, such as `Boeing 737`, but a further column is no part of it.
    numeric = [word for word in name if floats([word])]
    stray = name[1:] and numeric and (numeric != name[-1:] or not name[-1].isdecimal() or len(name[-1]) < 2)
    if not name or stray or _class_is_first(words):
        raise LineError(path, line, f"expected `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]` but found {quote(text)}.")
    difficult = flagged and not _SCORE.fullmatch(words[-1]) and difficulty(words[-1], path, line)
    return Label(" ".join(name), numbers(words[:8], path, line), difficult, line)


def _class_is_first(words: list[str]) -> bool:
    """Whether nine numbers make a box only when the first is left out."""

    def skew(x1: float, y1: float, x2: float, y2: float, x3: float, y3: float, x4: float, y4: float) -> float:
        return math.hypot(x1 + x3 - x2 - x4, y1 + y3 - y2 - y4)

    if not (values := floats(words[:9])):
        return False
    return values[8] % 1 > 0 or (not _COORDINATE.fullmatch(words[0]) and skew(*values[:8]) > 2 + 4 * skew(*values[1:]))
