"""A results.json that 0.5.1 wrote still opens, and its rows stay in a table that does not run them."""

import csv
from pathlib import Path

import pytest

from msyolo.benchmark.comparison import Comparison
from msyolo.benchmark.files import read_json, write_json
from msyolo.benchmark.reuse import read_earlier
from msyolo.benchmark.suite import Row, Suite
from msyolo.benchmark.tables import tables, write_tables
from msyolo.formats import read_dataset

RELEASED = Path(__file__).parents[1] / "released/0.5.1"
OLD = RELEASED / "results.json"


@pytest.fixture
def rerun(configs, tmp_path):
    """The results of the released suite with `files` to reuse."""

    def rerun(*files, only=("gone",), **terms):
        rows = [Row(key, key, configs / "baselines/yolo11-n-obb_dior-r.py", epochs=1) for key in "ab"]
        suite = Suite("suite", "suite", [*rows, Row("gone", "gone", tmp_path / "gone.py")], "a", **terms)
        Comparison(suite, read_dataset(RELEASED / "scenes"), tmp_path, earlier=read_earlier(files)).run(only)
        return read_json(tmp_path / "results.json")

    return rerun


def test_the_tables_are_those_that_the_release_wrote(tmp_path):
    write_tables(read_json(OLD), tmp_path)

    def words(folder):
        lines = (folder / "table.md").read_text().splitlines()
        return [
            line.replace(" tie ", " ").split() for line in lines if "a gap" not in line.lower() and "---" not in line
        ]

    assert words(tmp_path) == [*words(RELEASED), ["-", "Measured", "by", "msyolo", "0.5.1."]]


def test_rows_that_are_not_run_stay_with_their_figures_gaps_and_version(rerun, tmp_path):
    old, new = read_json(OLD), rerun(OLD)
    before, after = tables(old)[0], tables(new)[0]
    assert [row[0] for row in after.rows] == ["a (earlier: 0.5.1)", "b (earlier: 0.5.1)", "gone"]
    assert [row[1:] for row in after.rows] == [row[1:] for row in before.rows]
    assert set(before.notes) < set(after.notes) and any("earlier code or terms" in note for note in after.notes)
    with (tmp_path / "table.csv").open() as file:
        assert [line["status"] for line in csv.DictReader(file)] == ["earlier", "earlier", "failed"]
    write_json(tmp_path / "later.json", new | {"msyolo": "9.0"})
    assert rerun(tmp_path / "later.json")["rows"] == new["rows"]


def test_a_stale_row_that_is_asked_for_runs_again(rerun, monkeypatch):
    monkeypatch.setattr("msyolo.benchmark.runs.isolated", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rerun(OLD, only=["b"])


def test_a_row_that_was_scored_on_other_images_does_not_stay(rerun, capsys):
    assert rerun(OLD, test_images=1)["not_run"] == ["a", "b"] and "No whole row is reused" in capsys.readouterr().err


def test_the_suites_own_table_gives_the_row_that_stays(rerun, tmp_path):
    write_json(tmp_path / "other.json", read_json(OLD) | {"title": "Another", "msyolo": "0.4.0"})
    assert rerun(tmp_path / "other.json", OLD)["rows"][0]["runs"][0]["msyolo"] == "0.5.1"


def test_a_mixed_table_says_what_holds_for_which_rows(rerun):
    results = rerun(OLD, scores=["mAP50_voc07_all"])
    new = results["rows"][1]
    del new["stale"], new["runs"][0]["seen_in_training"]
    new["runs"][0]["msyolo"], new["runs"][0]["scores"]["mAP50_voc07_all"] = "9.0", 0.25
    table = tables(results)[0]
    assert [row[table.header.index("mAP50_voc07_all")] for row in table.rows] == ["-", "0.250", "-"]
    assert table.notes[1].endswith("byte for byte: 1, only for a.")
    assert table.notes[-2:] == ["Measured by msyolo 0.5.1: a.", "Measured by msyolo 9.0: b."]
    del results["rows"][0]
    assert tables(results)[0].notes[1].endswith("training images: 1. Training leaves those out.")
