"""A table of text as plain text, Markdown, LaTeX and CSV. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from msyolo.formats.parsers.csvfile import csv_text

# After a line break, LaTeX would take a bare [ or * as the break's own option.
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def _markdown(text: str) -> str:
    # An underscore between letters, as in mAP50_95, is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _grid(table: Table, escape: Any, style: str) -> str:
    header, *rows = ([escape(cell) for cell in line] for line in [table.header, *table.rows])
    alignment = ["left", *["right"] * (len(header) - 1)] if rows else None
    return tabulate(rows, header, style, disable_numparse=True, colalign=alignment)


def to_text(table: Table) -> str:
    return "\n".join([_one_line(table.title), "", _grid(table, _one_line, "simple"), "", *map(_one_line, table.notes)])


def to_markdown(table: Table) -> str:
    return f"## {_markdown(table.title)}\n\n{markdown_body(table)}"


def markdown_body(table: Table) -> str:
    """Without the title."""
    notes = "".join(f"- {_markdown(note)}\n" for note in table.notes)
    return f"{_grid(table, _markdown, 'pipe')}\n" + (notes and f"\n{notes}")


def to_latex(table: Table) -> str:
    r"""A float to \input. It needs the graphicx package."""
    lines = [
        r"\begin{table*}",
        rf"\caption{{{_latex(table.title)}}}",
        r"\resizebox{\linewidth}{!}{%",
        _grid(table, _latex, "latex_raw") + "}",
        r"\par\smallskip\footnotesize",
        *map(_latex, table.notes),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def to_csv(records: Sequence[dict[str, Any]]) -> str:
    """A line for each record."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    lines: list[list[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
    return csv_text([_one_line(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
