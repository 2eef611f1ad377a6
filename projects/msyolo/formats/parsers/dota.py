"""DOTA text (Xia et al. 2018; the DOTA images are for academic use only), for whole scenes or tiles.

    images/P0706.png
    labelTxt/P0706.txt     one `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]` per line, in pixels

MMRotate's name for the label folder, `annfiles/`, works too; under other names the lines themselves show the format.
Header lines such as `gsd:0.26` are skipped. The classes are the names that occur, in alphabetical order.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msyolo.errors import UserError
from msyolo.formats.discovery.folders import Folders
from msyolo.formats.discovery.layout import Size
from msyolo.formats.labels import Label, are_fractions, difficulty, numbers
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_lines

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def fits(folders: Folders) -> bool:
    """Whether text files are DOTA's rather than YOLO's, whose lines hold nine numbers at most."""
    if folders.label_name.casefold().startswith(("labeltxt", "annfiles")):
        return True
    for path in folders.examples():
        with suppress(UserError, OSError):
            for _, text in read_lines(path):
                words = text.split()
                named = len(words) in (9, 10) and _floats(words[:8]) and not _floats(words[8:9])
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
    if are_fractions(_floats(words[1:8])):  # the first word may be YOLO's class index
        problem = f"{quote(text)} looks normalised, but DOTA text is in pixels. YOLO labels belong in labels/."
        raise LineError(path, line, problem)
    if len(words) not in (9, 10):
        raise LineError(path, line, f"expected `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]` but found {quote(text)}.")
    return Label(words[8], numbers(words[:8], path, line), len(words) == 10 and difficulty(words[9], path, line), line)


def _floats(words: list[str]) -> list[float]:
    """The numbers, or nothing if any word is not one."""
    try:
        return list(map(float, words))
    except ValueError:
        return []
