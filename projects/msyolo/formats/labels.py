"""One labelled object, and the reading of lines and numbers that all label files share."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msyolo.errors import UserError

MAX_FILE_BYTES = 32 * 2**20
MAX_COORDINATE = 1e6


class Label(NamedTuple):
    """An object as its file gives it. `kind` is a class name, or an index where the dataset has no names."""

    kind: str | int
    corners: Sequence[float]  # x1, y1, ..., x4, y4 in pixels
    difficult: bool
    line: int


class LineError(UserError):
    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        return "{}:{}: {}".format(*self.args)


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path}: the file is over {MAX_FILE_BYTES // 2**20} MiB, too large for a label file.")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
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
    """0 is an ordinary object and 1 a difficult one; tiling tools write 2 for one that a seam cuts."""
    if word not in ("0", "1", "2"):
        raise LineError(path, line, f"the difficulty must be 0, 1 or 2, not {quote(word)}.")
    return word != "0"


def upright_corners(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def quote(text: str) -> str:
    """Users' text, made short and printable for a message."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def some(items: Sequence[str]) -> str:
    """The first few of a list, for a message."""
    return ", ".join(items[:8]) + (", ..." if len(items) > 8 else "")
