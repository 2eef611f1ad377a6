"""Files that released versions wrote must open whole. They are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from msyolo import Detector
from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import testing, training
from msyolo.formats import read_dataset
from msyolo.imagery.images import open_image
from msyolo.structures import ModelInfo
from msyolo.tiling.tileset import scored_scenes

OLD = Path(__file__).with_name("0.5.1")


@pytest.mark.parametrize("name", ["last.pth", "model.onnx"])
def test_a_checkpoint_and_its_export_find_what_they_found(name):
    detector = Detector.load(OLD / name, precision="float32")
    assert detector.info == ModelInfo(("plane", "ship", "vehicle"), 64, 64)
    with open_image(OLD / "scenes/test/images/test0001.png") as image:
        (scan,) = detector.scan([image], detector.check(0.05), 0.05, None, False)
    found, before = scan.merged(), np.loadtxt(OLD / "found.txt", str)
    assert [detector.classes[label] for label in found.labels] == before[:, 8].tolist()
    np.testing.assert_allclose(found.polygons.reshape(-1, 8), before[:, :8].astype(float), atol=0.01)
    np.testing.assert_allclose(found.scores, before[:, 9].astype(float), atol=1e-4)


def test_a_checkpoint_scores_as_it_did_with_its_runs_own_config(tmp_path):
    config = shutil.copy(OLD / "config.txt", tmp_path / "config.py")
    scores = testing.test(config, OLD / "last.pth", OLD / "scenes", work_dir=tmp_path)
    before = json.loads((OLD / "metrics.json").read_text())
    for key in ("mAP50", "mAP50_95", "mAP50_voc07", "f1"):
        assert scores[key] == pytest.approx(before[key], abs=1e-6)


def test_a_stopped_fine_tuning_resumes_with_its_recipe_and_its_images(tiny, tmp_path):
    """It trains on a copy of a test image with the short recipe, where a new run would do neither."""
    shutil.copy(OLD / "last.pth", tmp_path)
    for _ in range(2):  # the checkpoint that it leaves resumes too
        last = training.train(
            tiny, OLD / "scenes", 64, 80, 2, None, tmp_path, True, False, cfg_options={"load_from": "start.pth"}
        )
    before, after = read_checkpoint(OLD / "last.pth"), read_checkpoint(last)
    assert (before["meta"]["iter"], after["meta"]["iter"]) == (78 * 3, 80 * 3)
    assert after["optimizer"]["state"][1]["step"] == 80 * 3 and len(after["meta"]["dataset_meta"]["trained_on"]) == 5
    key = "backbone.conv1.weight"
    assert 0 < torch.dist(before["state_dict"][key], after["state_dict"][key]) < 0.1 * before["state_dict"][key].norm()


def test_a_tile_set_gives_its_scenes_and_is_scored_whole(tiny, tmp_path):
    scenes = scored_scenes(read_dataset(OLD / "tiles"), "test")
    for scene, original in zip(scenes, read_dataset(OLD / "scenes").split("test"), strict=True):
        assert (scene.sample.name, len(scene.tiles)) == (original.name, 4)
        np.testing.assert_array_equal(scene.sample.polygons, original.polygons)
    assert testing.test(tiny, OLD / "last.pth", OLD / "tiles", 48, work_dir=tmp_path)["mAP50"] > 0.3
