"""The shipped weights, by name."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from shapely.affinity import rotate

from msyolo import Detector
from msyolo.benchmark.suite import load_suite
from msyolo.checkpoint.file import read_checkpoint
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.scoring import Detections, Truth, score
from msyolo.weights import SHIPPED, locate

NAME = "msyolo11-n_ssdd"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def detector():
    return Detector.load(NAME, precision="float32")


@pytest.mark.parametrize("name", SHIPPED)
def test_they_are_small_and_in_half_precision(name):
    assert SHIPPED[name].stat().st_size < 7e6
    assert {each.dtype for each in read_checkpoint(name)["state_dict"].values() if each.ndim == 4} == {torch.half}


def test_they_find_each_simulated_ship_once(detector):
    ships = runpy.run_path(ROOT / "results/sea.py")["SHIPS"]
    drawn = [rotate(shapely.box(x - w / 2, y - h / 2, x + w / 2, y + h / 2), turn) for x, y, w, h, turn in ships]
    found = shapely.polygons(detector(ROOT / "docs/sea.jpg").polygons)[:, None]
    hits = shapely.area(shapely.intersection(found, drawn)) > 0.4 * shapely.area(shapely.union(found, drawn))
    assert detector.classes == ("ship",) and (hits.sum(0) == 1).all() and (hits.sum(1) == 1).all()


@pytest.mark.parametrize(("name", "data"), [(NAME, "ssdd"), ("msyolo-plus-n_hit-uav", "hit_uav")])
def test_they_score_as_their_card_says(name, data, shared_data):
    detector, samples = Detector.load(name, precision="float32"), read_dataset(shared_data / data).split("test")
    found = [Detections(each.polygons, each.scores, each.labels) for each in map(detector, (s.image for s in samples))]
    stated = SHIPPED[name].with_name("README.md").read_text().partition(f"## {name}")[2].partition("| 0.25")[2]
    scores = score(list(map(Truth.of, samples)), found, detector.classes)
    assert scores["mAP50"] == pytest.approx(float(stated.split("|")[1]), abs=0.01)


def test_they_are_tested_and_fine_tuned_by_name(run_tool, configs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, name in (("train", "a"), ("test", "b")):
        for folder in ("images", "labelTxt"):
            Path("sea", split, folder).mkdir(parents=True)
        Path("sea", split, "images", f"{name}.jpg").write_bytes((ROOT / "docs/sea.jpg").read_bytes() + split.encode())
        Path("sea", split, "labelTxt", f"{name}.txt").write_text("235 130 278 191 265 200 222 139 ship 0")
    config = configs / f"msyolo/{NAME}.py"
    run_tool("test", config, NAME, "--data", "sea")
    assert json.loads(Path(f"work_dirs/shipped/{NAME}/sea-test/metrics.json").read_text())["recall"] == 1

    options = "--data sea --imgsz 64 --epochs 1 --no-amp --work-dir run --cfg-options"
    run_tool("train", config, *options.split(), f"load_from={NAME}", "optim_wrapper.optimizer.lr=1e-9")
    before, after = (read_checkpoint(each)["state_dict"] for each in (NAME, "run/last.pth"))
    for key in (key for key in before if before[key].ndim == 4):
        np.testing.assert_allclose(after[key], before[key].float(), atol=1e-5)


def test_a_suite_takes_the_name(configs, tmp_path):
    (tmp_path / "suite.py").write_text(f"rows = dict(a=dict(config='a.py', checkpoint={NAME!r}), b=dict(config='b'))")
    rows = load_suite(tmp_path / "suite.py", configs, [("b", NAME)]).rows
    assert [row.checkpoint for row in rows] == [SHIPPED[NAME]] * 2


def test_a_file_of_that_name_comes_first_and_a_wrong_name_lists_the_right_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=f"named .*{NAME}"):
        Detector.load("ssdd")
    Path(NAME).touch()
    assert locate(NAME) == Path(NAME)
