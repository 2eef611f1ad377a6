import json
from pathlib import Path

import pytest

from msyolo.benchmark.suite import load_suite
from msyolo.errors import UserError

SHIPPED = sorted(path.stem for path in (Path(__file__).parents[2] / "configs/suites").glob("*.py"))
ROW = 'rows = dict(a=dict(config="msyolo/msyolo11-n_dior-r.py"))\n'


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_row_has_a_config_of_its_own(name, configs):
    rows = [row for row in load_suite(name, configs).rows if row.kind == "config"]
    assert all(row.config.is_file() for row in rows)
    assert len({(row.config, str(row.cfg_options)) for row in rows}) == len(rows)


def test_the_suites_cover_every_ablation_and_hybrid(configs):
    used = {row.config for name in SHIPPED for row in load_suite(name, configs).rows}
    assert {*configs.glob("ablations/*.py"), *configs.glob("hybrids/*.py")} <= used


def test_table7_marks_the_rows_that_the_paper_lacks(configs):
    rows = load_suite("table7", configs).rows
    assert len(rows) == 20
    added = {row.id for row in rows if row.added}
    from_mmrotate = {"retinanet-o-r50", "oriented-rcnn-r50", "s2anet-r50", "r3det-r50", "rtmdet-r-tiny"}
    assert added == from_mmrotate | {"lsknet-s", "hwanet-n-obb"}


def test_the_ssdd_table_has_the_rows_of_its_published_results(configs):
    published = json.loads((configs.parent / "results/tables/ssdd-table7.json").read_bytes())
    assert {row.id for row in load_suite("ssdd-table7", configs).rows} == {row["id"] for row in published["rows"]}


def test_a_flag_wins_over_a_row_and_a_row_over_the_suite(configs, tmp_path):
    (tmp_path / "mine.py").write_text(
        f"_base_ = {str(configs / 'suites/msyolo-table6.py')!r}\n"
        "options = dict(epochs=30, imgsz=416, cfg_options=dict(a=1, b=1))\n"
        "rows = {'msyolo11-n': dict(epochs=4, imgsz=320, cfg_options=dict(b=2)), 'yolo11-n-obb-mix': None}\n"
    )
    rows = load_suite(tmp_path / "mine.py", configs, imgsz=64, epochs=None).rows
    assert [(row.epochs, row.imgsz) for row in rows] == [(30, 64), (30, 64), (4, 64)]
    assert rows[2].cfg_options == {"a": 1, "b": 2} and rows[2].config == configs / "msyolo/msyolo11-n_dior-r.py"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows = dict(", "cannot be read.*line 1"),
        ("model = dict()", "is not a suite"),
        ("rows = ['a.py']", "rows must be a dict"),
        ("rows = dict(a='a.py')", "row 'a' must be a dict"),
        ("rows = dict(a=dict(name='A'))", "has no config"),
        ("rows = {'../a': dict(config='a.py')}", "a row's key"),
        ("rows = dict(a=dict(config='a.py', epoch=3))", "epoch is not one of"),
        ("rows = dict(a=dict(config='a.py', checkpoint='gone.pth'))", "gone.pth, for the row a"),
        (ROW + "option = dict(epochs=3)", "option is not one of"),
        (ROW + "options = dict(epochs='3')", "epochs must be a whole number"),
        (ROW + "seeds = 3", "seeds must be a list"),
        (ROW + "scores = ['mAP']", "scores must be a list from mAP50"),
        (ROW + "reference = 'b'", "no row 'b'. Its rows are a"),
        (ROW + "quoted = dict(source='s', table=[['a', 'b'], ['c']])", "lines of one length"),
    ],
)
def test_a_bad_suite_is_one_error(configs, tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(UserError, match=message):
        load_suite(tmp_path / "mine.py", configs)


def test_an_unknown_suite_lists_the_shipped_ones(configs):
    with pytest.raises(UserError, match=r"table8 is not a file.*hybrids.*table7"):
        load_suite("table8", configs)
