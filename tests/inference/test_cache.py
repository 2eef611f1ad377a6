import subprocess
import sys

import numpy as np
import pytest
import torch

from msyolo import Detector, cache
from msyolo.cache import cached
from msyolo.checkpoint import building


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"


def test_an_entry_is_made_once_for_each_key_and_version(store, monkeypatch):
    assert [cached(lambda: b"a", 1), cached(lambda: b"b", 1), cached(lambda: b"c", 2)] == [b"a", b"a", b"c"]
    monkeypatch.setattr(cache, "_software", lambda: ["newer"])
    assert cached(lambda: b"d", 1) == b"d"


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(store, damage):
    cached(lambda: b"right", 1)
    (path,) = store.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cached(lambda: b"again", 1) == cached(lambda: b"never", 1) == b"again"


def test_a_cache_that_cannot_be_written_costs_only_time(store):
    store.write_text("a file, where the folder should be")
    assert [cached(lambda: b"a", 1), cached(lambda: b"b", 1)] == [b"a", b"b"]


def test_the_cache_stays_under_its_limit(store, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_BYTES", 3500)
    for key in range(9):
        cached(lambda: bytes(1000), key)
    assert len(list(store.iterdir())) == 3


def test_a_second_load_finds_the_same_boxes_with_no_openmmlab_and_a_changed_file_is_read_anew(saved, monkeypatch):
    path, image = saved("yolov8-n_nwpu"), np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    first = Detector.load(path, precision="float32")
    found = first(image, 0.001)
    with monkeypatch.context() as patch:
        patch.delattr(building, "open_checkpoint")
        second = Detector.load(path, precision="float32")
        assert second.info == first.info and Detector.load(path, 64, precision="float32").info.imgsz == 64
    assert len(found.scores) and np.array_equal(second(image, 0.001).polygons, found.polygons)

    script = "import sys, msyolo; msyolo.Detector.load(sys.argv[1], precision='float32'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert "openvino" in modules and not {"mmengine", "mmcv", "mmdet", "torchvision", "onnx"} & set(modules)

    contents = torch.load(path)
    contents["meta"]["dataset_meta"]["classes"] = ("a", "b")
    torch.save(contents, path)
    assert Detector.load(path, precision="float32").classes == ("a", "b")


def test_a_users_own_layer_is_never_cached(saved, store, monkeypatch):
    path, image = saved("yolov8-n_nwpu"), np.full((96, 96, 3), 99, np.uint8)
    opened = building.open_checkpoint(path)

    class Own(torch.nn.Sequential):
        def forward(self, x):
            return super().forward(x) + self.shift

    towers = opened[0].bbox_head.class_towers
    towers[0] = Own(*towers[0])
    monkeypatch.setattr(building, "open_checkpoint", lambda *_: opened)
    best = []
    for Own.shift in (5, 7):
        best.append(Detector.load(path, runtime="onnxruntime")(image, 0).scores.max())
    assert best[1] > 2 * best[0]
