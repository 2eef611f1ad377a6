"""A table with a line for each object, as `predict.py` writes it and a spreadsheet saves it.

    image,class,x1,y1,x2,y2,x3,y3,x4,y4        in pixels and in any order; `difficult` is optional

Other columns are ignored. With semicolons between the columns, numbers may have a decimal comma.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msyolo.formats.discovery.documents import Document
from msyolo.formats.jsonfile import MAX_BYTES
from msyolo.formats.labels import Label, class_name, difficulty, numbers
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, head, read_text

COLUMNS = ("image", "class", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")

_FORMULA = r"(?='*\s*[=+@-])"


def csv_text(lines: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read` takes off again."""

    def inert(cell: Any) -> Any:
        return re.sub(f"^{_FORMULA}", "'", cell.replace("\r", " ")) if isinstance(cell, str) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, line) for line in lines)
    return text.getvalue()


def fits(path: Path) -> bool:
    first = re.split(rb"[\r\n]", head(path), maxsplit=1)[0].decode(errors="replace")
    return set(COLUMNS) <= {name.strip('" ').casefold() for name in re.split("[,;]", first)}


def read(path: Path, problems: Problems) -> Document:
    text = io.StringIO(read_text(path, MAX_BYTES), newline="")
    first = text.readline()
    delimiter = max(",;", key=first.count)
    text.seek(0)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)

    def label(cells: list[str]) -> tuple[str, Label]:
        line = reader.line_num
        if len(cells) != len(header):
            raise LineError(path, line, f"expected the header's {len(header)} columns but found {len(cells)}.")
        row = {name: re.sub(f"^'{_FORMULA}", "", cell.strip()) for name, cell in zip(header, cells, strict=True)}
        if not row["image"]:
            raise LineError(path, line, "the object has no image. Name it, or remove the line.")
        words = [row[name].replace(",", ".") if delimiter == ";" else row[name] for name in COLUMNS[2:]]
        difficult = difficulty(row.get("difficult") or "0", path, line)
        return row["image"], Label(class_name(row["class"], path, line), numbers(words, path, line), difficult, line)

    try:
        header = [name.strip().casefold() for name in next(reader, [])]
        if not set(COLUMNS) <= set(header):
            raise LineError(path, 1, f"expected a header with the columns {','.join(COLUMNS)}.")
        return Document.of(problems.each(path, label, (cells for cells in reader if any(map(str.strip, cells)))))
    except csv.Error as error:
        raise LineError(path, reader.line_num, f"this is not valid CSV: {error}.") from None
