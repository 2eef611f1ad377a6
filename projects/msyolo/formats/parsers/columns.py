"""Two datasets whose labels are columns of text, in pixels.

UCAS-AOD (Zhu et al. 2015) has a file for each image, with `class x1 y1 ... x4 y4 angle x y w h` lines. The download
itself omits the class, which is then the folder's name, such as CAR.

VEDAI (Razakarivony and Jurie 2016) has one file, with `image cx cy angle x1 ... x4 y1 ... y4 class whole hidden`
lines. Its classes are numbers, and the colour image of 00000001 is `00000001_co.png`.
"""

from pathlib import Path

from msyolo.formats.discovery.documents import Document
from msyolo.formats.discovery.layout import Size
from msyolo.formats.labels import Label, floats, numbers
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, first_words, quote, read_lines


def fits_ucas(path: Path) -> bool:
    words = first_words(path)
    values = floats(words[-13:])
    # Six points of a YOLO polygon are 13 numbers too, but fractions.
    return len(words) in (13, 14) and bool(values) and max(values[1:8]) > 2


def parse_ucas(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    def label(line: int, text: str) -> Label:
        words = text.split()
        if len(words) not in (13, 14):
            raise LineError(path, line, f"expected `class x1 y1 ... x4 y4 angle x y w h` but found {quote(text)}.")
        name = words[0] if len(words) == 14 else path.parent.name.lower()
        return Label(name, numbers(words[-13:], path, line)[:8], False, line)

    return problems.each(path, lambda row: label(*row), read_lines(path))


def fits_vedai(path: Path) -> bool:
    return path.name.casefold().startswith("annotation") and len(floats(first_words(path))) == 15


def read_vedai(path: Path, problems: Problems) -> Document:
    def label(line: int, text: str) -> tuple[str, Label]:
        words = text.split()
        if len(words) != 15:
            raise LineError(path, line, f"expected VEDAI's 15 numbers but found {quote(text)}.")
        values = numbers(words[4:12], path, line)
        corners = [each for pair in zip(values[:4], values[4:], strict=True) for each in pair]
        return f"{words[0].zfill(8)}_co.png", Label(words[12], corners, False, line)

    return Document.of(problems.each(path, lambda row: label(*row), read_lines(path)))
