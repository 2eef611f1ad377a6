"""Users' text: reading it from their files, comparing it, and quoting it in errors."""

import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path

from msyolo.errors import UserError

MAX_FILE_BYTES = 32 * 2**20


class LineError(UserError):
    """A mistake in a file. `line` is None where no single line is to blame."""

    def __init__(self, path: Path, line: int | None, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        path, line, problem = self.args
        return f"{path}:{line}: {problem}" if line else f"{path}: {problem}"


def check_length(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise LineError(path, None, f"the file is over {limit // 2**20} MiB, too large for a label file.")


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    check_length(path, limit or MAX_FILE_BYTES)
    return path.read_bytes()


def head(path: Path) -> bytes:
    """The start of a file, which shows its format."""
    with path.open("rb") as file:
        return file.read(2**20).removeprefix(BOM_UTF8)


def first_words(path: Path) -> list[str]:
    return next((text.split() for _, text in read_lines(path)), [])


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


def fold(name: str) -> str:
    """A name without its letter case, and with its accents in one form: macOS stores them apart from the letters."""
    return unicodedata.normalize("NFC", name).casefold()


def quote(text: str) -> str:
    """Users' text, made short and printable for a message."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def printable(text: str) -> str:
    """With escapes for the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def some(items: Sequence[str]) -> str:
    """The first few of a list, for a message."""
    return ", ".join(items[:8]) + (f" and {len(items) - 8:,} more" if len(items) > 8 else "")
