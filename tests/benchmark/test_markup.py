import csv
import io
import random
import re

import pytest

from msyolo.benchmark.report.markup import Table, to_csv, to_latex, to_markdown

PIECES = [*"ab1_*|\\`[]()<>&~$#%^{}!=+-@\"', ", "**", "__", "&amp;", "<b>", "船", r"\input{x}"]


@pytest.fixture(scope="module")
def texts():
    rng = random.Random(0)
    return [" ".join("".join(rng.choices(PIECES, k=rng.randint(1, 8))).split()) or "x" for _ in range(300)]


def test_markdown_reads_back_as_the_same_text(texts):
    table = Table("T", ["name", "value"], [[text, "1"] for text in texts], [f"Note {text}" for text in texts])
    parser = pytest.importorskip("markdown_it").MarkdownIt()  # it comes with mmengine's rich
    tokens = parser.enable(["table", "strikethrough"]).parse(to_markdown(table))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    read = ["".join(child.content for child in children) for children in inline]
    assert read == ["T", *table.header, *(cell for row in table.rows for cell in row), *table.notes]


def test_latex_keeps_no_command_or_special_character_of_a_cell(texts):
    lines = to_latex(Table("T", ["name", "value"], [[text, "1"] for text in texts], [])).splitlines()
    body = [line.removesuffix(r"\\") for line in lines if re.search(r"& +1 \\\\$", line)]
    assert len(body) == len(texts)
    for line in body:
        bare = re.sub(r"\\text(backslash|ascii\w+|less|greater|bar)\{\}|\\[&%$#_{}]|\{[\[\]*]\}", "", line)
        assert re.findall(r"[\\&%$#_{}~^<>|\[\]*]", bare) == ["&"]


def test_csv_text_is_never_a_formula_and_numbers_stay_numbers(texts):
    names = [*texts, "\t=1+1", "\r@SUM(A1)", "a\n=1"]
    header, *rows = csv.reader(io.StringIO(to_csv([{"=name": name, "gap": -0.5} for name in names])))
    assert header == ["'=name", "gap"]
    assert [row[1] for row in rows] == ["-0.5"] * len(names)
    assert not any(row[0].lstrip().startswith(tuple("=+-@")) for row in rows)
    assert all(row[0] in (text, f"'{text}") for row, text in zip(rows, texts, strict=False))
