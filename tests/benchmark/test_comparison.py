"""One tiny benchmark, run once with rows that fail, and then again in the ways that users do."""

import csv
import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest
import torch

from msyolo import __version__
from msyolo.benchmark.comparison import Comparison, run_benchmark
from msyolo.benchmark.isolation import isolated
from msyolo.benchmark.jobs import train_row
from msyolo.benchmark.reuse import read_earlier
from msyolo.benchmark.runs import Run
from msyolo.benchmark.selection import Selection
from msyolo.benchmark.suite import SCORES, Row, load_suite
from msyolo.benchmark.tables import _machine_notes, tables, write_tables
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.tiling.writing import write_tileset

NAME = "=<script>a|b_ & $c</script>"
CONFIG = "baselines/yolo11-n-obb_dior-r.py"
KILLER = """
import os, signal
from pathlib import Path
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class KillOnce(Hook):
    def before_train_epoch(self, runner):
        with Path(__file__).with_name("epochs").open("a") as epochs:
            epochs.write(str(runner.epoch))
        if Path(__file__).with_name("epochs").read_text() == "01":
            os.kill(os.getpid(), signal.SIGKILL)
"""


def results(out):
    return json.loads((out / "results.json").read_text())


@pytest.fixture(scope="module")
def home(tmp_path_factory, configs, scenes):
    """In out/, the row `killed` dies once and is resumed. `given` then tests its checkpoint, as the reference."""
    home = tmp_path_factory.mktemp("benchmark")
    (home / "benchmark_killer.py").write_text(KILLER)
    (home / "killed.py").write_text(
        f"_base_ = {str(configs / CONFIG)!r}\ncustom_imports = dict(imports=['benchmark_killer'])\n"
        "default_hooks = dict(kill=dict(type='KillOnce'))"
    )
    rows = {
        "killed": {"config": "killed.py", "name": NAME, "added": True},
        "broken": {"config": "gone.py"},
        "given": {"config": CONFIG},
    }
    (home / "suite.py").write_text(
        f"rows = {rows!r}\nreference = 'given'\nclasses = dict(SH='Ship', STO='storagetank')\ntest_images = 2\n"
        "options = dict(imgsz=64, epochs=2, crop=32, train_images=2)\n"
        "options.update(cfg_options={'optim_wrapper.dtype': 'float32'})\n"
        "quoted = dict(source='S', table=[['M'], ['70.90']])"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(home)
        out, dataset, suite = home / "out", read_dataset(scenes), load_suite(home / "suite.py", configs)
        assert not Comparison(suite, dataset, out).run(["killed", "broken"])
        shutil.copy(out / "table.md", home / "first.md")
        assert Comparison(suite, dataset, out).run(["killed"])
        shutil.copy(next(out.glob("runs/killed-*/last.pth")), home / "mine.pth")
        suite = load_suite(home / "suite.py", configs, [("given", home / "mine.pth")])
        assert not Comparison(suite, dataset, out).run()
        yield home


def test_failed_rows_are_shown_and_the_killed_one_resumes(home):
    first = (home / "first.md").read_text()
    assert first.count("FAILED") == 2 and "Training was killed" in first and "Not run: given" in first
    assert (home / "epochs").read_text() == "011"
    assert ["failure" in row for row in results(home / "out")["rows"]] == [False, True, False]


def test_every_row_states_its_terms(home):
    measured, quoted = tables(results(home / "out"))
    killed, _, given = (dict(zip(measured.header, row, strict=True)) for row in measured.rows)
    assert (killed["Model"], killed["Schedule"]) == (
        f"{NAME} (added)",
        "2 epochs of 2 images in 32 px crops, batch 16, Muon",
    )
    assert (given["Schedule"], given["Training"]) == ("2 epochs in 32 px crops, batch 16, Muon", "given")
    assert [(row["Input"], row["Pretraining"]) for row in (killed, given)] == [("64 px", "none")] * 2
    assert "SH AP50" in measured.header and "STO AP50" not in measured.header
    assert "only 2 of the 3 images" in measured.notes[0]
    assert (quoted.title, quoted.rows) == ("Quoted, not measured here", [["70.90"]])


def test_scores_are_those_of_the_test_tool_and_equal_weights_have_no_gap(home):
    killed, _, given = results(home / "out")["rows"]
    metrics = json.loads((home / "out" / killed["runs"][0]["folder"] / "metrics.json").read_text())
    assert killed["runs"][0]["scores"] == metrics == given["runs"][0]["scores"]
    assert killed["gaps"]["mAP50"] == {"gap": 0, "low": 0, "high": 0}
    with (home / "out/table.csv").open() as file:
        lines = list(csv.DictReader(file))
    assert [line["status"] for line in lines] == ["done", "failed", "done"]
    assert lines[0]["model"] == f"'{NAME}"
    assert [lines[0][key] for key in SCORES] == [str(metrics.get(key, "")) for key in SCORES]
    assert killed["runs"][0]["msyolo"] == lines[0]["msyolo"] == __version__


def test_the_results_name_no_path_and_give_the_tables_again(home, scenes, configs, tmp_path):
    write_tables(results(home / "out"), tmp_path)
    for name in ("table.md", "table.csv", "table.tex"):
        assert (tmp_path / name).read_text() == (home / "out" / name).read_text()
    for name in ("table.md", "table.csv", "results.json", "report.html"):
        assert not any(str(path) in (home / "out" / name).read_text() for path in (home, scenes, configs))


def test_the_report_is_self_contained_and_names_stay_text(home):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((home / "out/report.html").read_text())
    assert NAME in texts and not {"script", "link", "a"} & {tag for tag, _ in tags}
    sources = [attributes["src"].partition(";")[0] for tag, attributes in tags if tag == "img"]
    assert sources == ["data:image/svg+xml"] * 3 + ["data:image/jpeg"] * 6


def test_a_finished_row_is_not_run_again(home, configs, scenes, monkeypatch):
    before = results(home / "out")
    monkeypatch.setattr("msyolo.benchmark.runs.isolated", None)
    suite = load_suite(home / "suite.py", configs, [("given", home / "mine.pth")])
    Comparison(suite, read_dataset(scenes), home / "out").run()
    assert results(home / "out") == before


def test_rows_from_another_machine_give_the_same_table_without_running(home, configs, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("msyolo.benchmark.runs.isolated", None)
    suite = load_suite(home / "suite.py", configs, [("given", home / "mine.pth")])
    moved = read_dataset(shutil.copytree(scenes, tmp_path / scenes.name))
    Comparison(suite, moved, tmp_path / "out", earlier=read_earlier([home / "out/results.json"])).run()
    before, after = (results(each / "out")["rows"] for each in (home, tmp_path))
    assert [row.pop("reused", False) for row in after] == [True, False, True] and after == before
    assert "Taken from earlier results" in (tmp_path / "out/report.html").read_text()


def test_a_reused_row_is_compared_with_one_that_is_finished_here(home, configs, scenes, tmp_path):
    stored = results(home / "out")
    run = stored["rows"][0]["runs"][0]
    run["scores"]["mAP50"] += 0.5
    run["draws"]["mAP50"] = [each + number / 999 for number, each in enumerate(run["draws"]["mAP50"])]
    (tmp_path / "other.json").write_text(json.dumps(stored), encoding="utf-16")
    out = shutil.copytree(home / "out", tmp_path / "out", ignore=shutil.ignore_patterns("killed-*"))
    suite = load_suite(home / "suite.py", configs, [("given", home / "mine.pth")])
    Comparison(suite, read_dataset(scenes), out, earlier=read_earlier([tmp_path / "other.json"])).run()
    killed, _, given = results(out)["rows"]
    assert killed["gaps"]["mAP50"] == pytest.approx({"gap": 0.5, "low": 0.025, "high": 0.975})
    assert "reused" not in given


@pytest.mark.parametrize(
    ("gap", "low", "over_seeds", "is_tie"),
    [(0.018, 0.007, False, True), (0.018, 0.007, True, False), (0.05, -0.01, True, True), (0.05, 0.01, False, False)],
)
def test_one_seed_names_no_winner_among_close_rows(home, gap, low, over_seeds, is_tie):
    stored = results(home / "out")
    assert stored["rows"][0]["gaps_cover_seeds"] is False
    stored["rows"][0].update(gaps={"mAP50": {"gap": gap, "low": low, "high": 0.1}}, gaps_cover_seeds=over_seeds)
    table = tables(stored)[0]
    assert table.rows[0][table.header.index("mAP50 gap (95%)")].endswith(" tie") == is_tie


def test_a_row_on_other_terms_is_only_shown_as_earlier(home, configs, scenes, tmp_path):
    suite, earlier = load_suite(home / "suite.py", configs, epochs=3), read_earlier([home / "out/results.json"])
    Comparison(suite, read_dataset(scenes), tmp_path, earlier=earlier).run(["broken"])
    rows = results(tmp_path)["rows"]
    assert [row.get("stale") for row in rows] == [True, None, True] and not any("reused" in row for row in rows)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:300], "cannot be read.*line"),
        (lambda text: "[]", "not a benchmark's"),
        (lambda text: text.replace('"cost"', '"other"'), "not a benchmark's"),
        (lambda text: text.replace('"draws"', '"other"'), "no bootstrap draws"),
    ],
)
def test_a_damaged_file_to_reuse_is_refused(home, tmp_path, edit, message):
    (tmp_path / "results.json").write_text(edit((home / "out/results.json").read_text()))
    with pytest.raises(UserError, match=message):
        read_earlier([tmp_path / "results.json"])


def test_with_several_machines_each_names_its_rows():
    def row(name, trainer, timer):
        return {"name": name, "runs": [{"training": trainer}], "cost": {"machine": timer}}

    rows = [row("a", {"machine": "M"}, "M"), row("given", {}, "M"), row("b", {"machine": "M"}, "N")]
    assert _machine_notes(rows[:2]) == ["Machine: M."]
    assert _machine_notes(rows) == ["Machine for a, given, b (training): M.", "Machine for b (FPS): N."]


def test_seeds_give_a_mean_and_a_deviation(home):
    record = results(home / "out")
    run = record["rows"][0]["runs"][0]
    record["rows"][0]["runs"] = [{**run, "scores": {**run["scores"], "mAP50": value}} for value in (0.5, 0.6, 0.7)]
    measured = tables(record)[0]
    assert measured.rows[0][measured.header.index("mAP50")] == "0.600 ± 0.100"


def test_a_row_that_trains_on_tiles_from_disk_says_so(configs, scenes, tmp_path):
    write_tileset(read_dataset(scenes), tmp_path / "tiles", 64, 16)
    data = Selection(read_dataset(tmp_path / "tiles"), "train", None, None)
    row = Row("a", "A", configs / CONFIG, imgsz=64, epochs=1, train_images=2)
    training = isolated(train_row, row, 0, data, tmp_path)
    assert (training["tiled"], training["epochs"], training["shortened"]) == (True, 1, True)


def test_a_row_may_train_by_iterations(configs, scenes, tmp_path):
    (tmp_path / "steps.py").write_text(
        f"_base_ = {str(configs / 'hybrids/msyolo11-n-rtmdet-r_dior-r.py')!r}\n"
        "train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=2)"
    )
    row = Row("a", "A", tmp_path / "steps.py", imgsz=64, batch=2)
    training = isolated(train_row, row, 0, Selection(read_dataset(scenes), "train", None, None), tmp_path)
    assert (training["epochs"], training["shortened"]) == (1, False)


def test_any_change_of_config_or_data_leads_to_another_folder(configs, scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "data")
    (tmp_path / "base.py").write_text(f"_base_ = {str(configs / CONFIG)!r}\nload_from = {str(tmp_path / 'w.pth')!r}\n")
    (tmp_path / "mine.py").write_text("_base_ = 'base.py'")
    torch.save(1, tmp_path / "w.pth")
    row = Row("a", "A", tmp_path / "mine.py")

    def folder(row=row, seed=0, root=root, test_images=None):
        return Run(row, seed, Selection(read_dataset(root), "train", None, test_images), tmp_path, {}).tested

    def after_appending(path, text):
        path.write_bytes(path.read_bytes() + text)
        return folder()

    first = folder()
    assert folder(replace(row, id="b", name="B"), root=scenes) == first
    options = [{"imgsz": 64}, {"epochs": 1}, {"batch": 1}, {"train_images": 2}, {"cfg_options": {"recipe": "short"}}]
    retrained = [first, folder(seed=1), *(folder(replace(row, **each)) for each in options)]
    retrained += [
        after_appending(tmp_path / "base.py", b"model = dict(backbone=dict(scale='s'))"),
        after_appending(tmp_path / "w.pth", b"\0"),
        after_appending(root / "train/images/train0001.png", b"\0"),
        after_appending(root / "train/labelTxt/train0001.txt", b"1 1 9 1 9 9 1 9 ship 0\n"),
    ]
    assert len({each.parent for each in retrained}) == len(retrained)
    retested = [
        retrained[-1],
        folder(test_images=2),
        after_appending(root / "test/images/test0001.png", b"\0"),
        after_appending(root / "test/labelTxt/test0001.txt", b"1 1 9 1 9 9 1 9 ship 0\n"),
    ]
    assert len(set(retested)) == len(retested) and len({each.parent for each in retested}) == 1


def test_a_test_image_that_is_also_trained_on_is_counted(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "data")
    shutil.copy(root / "train/images/train0001.png", root / "test/images/test0002.png")
    data = Selection(read_dataset(root), "train", None, None)
    assert (data.seen_in_training(None), data.seen_in_training(1)) == (1, 0)


def test_a_table_of_training_images_says_that_it_is_no_test(home):
    stored = results(home / "out")
    stored["data"] |= {"split": "train", "test_copies": 2}
    assert "Training may use 2 of the scored images, so this is no test." in tables(stored)[0].notes


def test_upright_boxes_count_in_the_datas_digest_and_survive_tiling(scenes, tmp_path):
    plain = read_dataset(scenes)
    splits = {key: [replace(each, upright=each.polygons + 1) for each in own] for key, own in plain.splits.items()}
    boxed = replace(plain, splits=splits)
    write_tileset(boxed, tmp_path / "tiles", 64)
    before, after, cut = (
        Selection(each, "train", None, None) for each in (plain, boxed, read_dataset(tmp_path / "tiles"))
    )
    assert before.test_digest != after.test_digest
    assert cut.scored[0].upright.tolist() == after.scored[0].upright.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"only": ["yolo"]}, "no row 'yolo'"), ({"classes": ["boat"]}, "no class 'boat'"), ({}, "in the dataset")],
)
def test_bad_arguments_write_nothing(configs, scenes, arguments, message):
    defaults = {"work_dir": scenes / "out", "only": None, "retime": False, "classes": None, "reuse": []}
    with pytest.raises(UserError, match=message):
        run_benchmark(configs, "demo", scenes, **defaults | arguments)
    assert not (scenes / "out").exists()
