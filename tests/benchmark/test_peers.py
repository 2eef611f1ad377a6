"""Rows from other tools: Task1 files, and Ultralytics."""

import importlib
import importlib.util
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from msyolo.benchmark.comparison import Comparison
from msyolo.benchmark.isolation import isolated
from msyolo.benchmark.peer.images import _stretch, examples
from msyolo.benchmark.peer.runs import RUNS
from msyolo.benchmark.reuse import read_earlier
from msyolo.benchmark.selection import Selection
from msyolo.benchmark.suite import load_suite
from msyolo.benchmark.tables import tables
from msyolo.datasets.dataset import FolderDataset
from msyolo.engine.plan import plan_training
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.formats.writers.task1 import write_task1

needs_peer = pytest.mark.skipif(not importlib.util.find_spec("ultralytics"), reason="needs the peer extra")

# Refuses and notes any use of the network in a job, and kills the first training in its second epoch.
WATCH = """
import os, sys
from pathlib import Path

HOME = Path(__file__).parent

def watched(job, *arguments):
    def hook(event, details):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
            (HOME / "network").write_text(repr(details))
            raise OSError("no network")
        if event == "shutil.copyfile" and str(details[0]).endswith("last.pt"):
            with (HOME / "epochs").open("a") as file:
                file.write("x")
            if (HOME / "epochs").read_text() == "xx":
                os._exit(1)
    sys.addaudithook(hook)
    return job(*arguments)
"""


@pytest.fixture
def suite(tmp_path, configs):
    def suite(text, **overrides):
        (tmp_path / "suite.py").write_text(text)
        return load_suite(tmp_path / "suite.py", configs, **overrides)

    return suite


def cells(out):
    results = json.loads((out / "results.json").read_text())
    table = tables(results)[0]
    return [dict(zip(table.header, row, strict=True)) for row in table.rows], " ".join(table.notes), results


def test_task1_files_are_a_row_that_follows_their_content(suite, scenes, tmp_path):
    data, out = read_dataset(scenes), tmp_path / "out"

    def write(name, shift):
        rows = ((s.name, s.polygons + shift, np.full(len(s.labels), 0.9), s.labels) for s in data.split("test"))
        write_task1(tmp_path / name, data.classes, rows)

    write("exact", 0), write("off", 500)
    chosen = suite("rows = dict(a=dict(predictions='exact'), b=dict(predictions='off'))\ntest_images = 2", seeds=[0, 1])
    assert Comparison(chosen, data, out).run()
    (a, b), notes, _ = cells(out)
    assert (a["mAP50"], b["mAP50"], a["FPS"], a["Schedule"]) == ("1.000", "0.000", "-", "unknown")
    assert b["mAP50 gap (95%)"] == "-1.000 (-1.000, -1.000)" and "no check of what it was trained on: a, b" in notes
    assert read_earlier([out / "results.json"]) and (out / "report.html").exists()
    write("off", 0)
    assert Comparison(chosen, data, out).run()
    assert cells(out)[0][1]["mAP50"] == "1.000"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("ultralytics='yolo11n-obb', config='a.py'", "ultralytics does not go with config"),
        ("ultralytics='yolo11n-obb', cfg_options={}", "cfg_options does not go with ultralytics"),
        ("ultralytics='yolo11n', args=dict(data='coco8.yaml')", "sets data itself"),
        ("ultralytics='yolo11n', args=dict(patience=3)", "sets patience itself"),
        ("ultralytics='yolov8s-world'", "neither a detector's name"),
        ("ultralytics='gone/best.pt'", "nor a .pt file"),
        ("predictions='gone'", "is not a folder"),
        ("predictions='.', epochs=3", "epochs does not go with predictions"),
    ],
)
def test_a_bad_row_is_refused(suite, row, message):
    with pytest.raises(UserError, match=message):
        suite(f"rows = dict(a=dict({row}))")


def test_the_peer_gets_the_tiles_of_a_large_scene_with_their_labels(folder):
    root = folder({"train/labelTxt/a.txt": "2100 10 2110 10 2110 16 2100 16 car 0\n"})
    pixels = np.full((64, 2200, 3), 50, np.uint8)
    pixels[10:16, 2100:2110] = 255
    (root / "train/images").mkdir()
    Image.fromarray(pixels).save(root / "train/images/a.png")
    for name, content in (("images/b.png", None), ("labelTxt/b.txt", "1 1 9 1 9 9 1 9 car 0\n")):
        folder({f"test/{name}": content})
    tiles = list(examples(FolderDataset(str(root), pipeline=[{"type": "msyolo.LoadSample", "size": 256}])))
    assert len(tiles) == 12 and {each.image.shape for each in tiles} == {(256, 256, 3)}
    labelled = [each for each in tiles if len(each.labels)]
    assert labelled
    for image, corners, _ in labelled:
        rows, columns = np.nonzero(image[..., 0] == 255)
        assert np.allclose(corners[0].min(0) * 256, (columns.min(), rows.min()))
        assert np.allclose(corners[0].max(0) * 256, (columns.max() + 1, rows.max() + 1))


def test_deep_images_reach_the_peer_under_the_stretch_of_our_rows(folder, tiny):
    names = "train/labelTxt/a.txt", "train/labelTxt/b.txt", "test/labelTxt/c.txt"
    root = folder(dict.fromkeys(names, "1 1 9 1 9 9 1 9 car 0\n"))
    for number, name in enumerate(names, 1):
        (path := root / name.replace("labelTxt", "images").replace(".txt", ".png")).parent.mkdir(exist_ok=True)
        Image.fromarray(np.random.randint(1, 1000 * number, (64, 64), np.uint16)).save(path)
    plan = plan_training(tiny, root, 64)
    assert list(_stretch(plan.images)) == list(plan.cfg.train_dataloader.dataset.stretch)


@needs_peer
def test_what_makes_a_peer_row_stale(suite, scenes, tmp_path):
    (row,) = suite("rows = dict(a=dict(ultralytics='yolo11n-obb'))\noptions = dict(cfg_options=dict(a=1))").rows
    data = Selection(read_dataset(scenes), "train", None, None)
    rows = row, replace(row, args={"lr0": 0.1}), replace(row, train_images=2), replace(row, name="other", device="cpu")
    first, *others = (RUNS[row.kind](each, 0, data, tmp_path, {}).folder for each in rows)
    assert [each == first for each in others] == [False, False, True]


@needs_peer
def test_ultralytics_resumes_offline_on_the_images_of_our_rows(suite, scenes, tiny, tmp_path, monkeypatch):
    (tmp_path / "peer_watch.py").write_text(WATCH)
    monkeypatch.syspath_prepend(tmp_path)
    watched = importlib.import_module("peer_watch").watched
    monkeypatch.setattr("msyolo.benchmark.runs.isolated", lambda *arguments: isolated(watched, *arguments))
    monkeypatch.chdir(tmp_path)
    text = "rows = dict(a=dict(ultralytics='yolo26n-obb'))\noptions = dict(imgsz=64, epochs=2, batch=2, train_images=2)"
    data, out = read_dataset(scenes), tmp_path / "out"
    comparison = Comparison(suite(text, device="cpu"), data, out.relative_to(tmp_path))
    assert not comparison.run() and comparison.run()
    assert (tmp_path / "epochs").read_text() == "xxx" and not (tmp_path / "network").exists()

    (row,), notes, results = cells(out)
    assert row["Schedule"].startswith("2 epochs of 2 images, batch 2, ") and "Trained by Ultralytics" in notes
    assert (row["Input"], row["Pretraining"]) == ("64 px", "none") and 2.3 < float(row["Params (M)"]) < 2.7
    (run,) = (out / "runs").iterdir()
    assert (run / "results.csv").read_text().splitlines()[1].startswith("1,")  # from before the kill
    ours = plan_training(tiny, data, 64, cfg_options={"train_dataloader.dataset.indices": [0, 2]}).images
    assert json.loads((run / "model.json").read_text())["info"]["trained_on"] == ours.learned()["trained_on"]
    assert str(tmp_path) not in json.dumps(results) and not (run / "scratch").exists()
    assert torch.load.__module__ == "torch.serialization"  # Ultralytics has not patched this process
