"""MS-YOLO+ from a training on crops to each way of running it."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from msyolo import Detector
from msyolo.checkpoint.building import open_checkpoint
from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import training
from msyolo.export.writing import export
from msyolo.inference.backends.device import DeviceBackend

CONFIG = "msyolo/msyolo-plus-n_dior-r.py"


@pytest.fixture(scope="module")
def last(configs, scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plus")
    save_file(timm.create_model("mobilenetv3_large_100").state_dict(), folder / "model.safetensors")
    options = {"model.backbone.init_cfg.repo": str(folder)}
    return training.train(configs / CONFIG, scenes, 96, 1, work_dir=folder / "run", crop=64, cfg_options=options)


def test_its_backbone_learns_at_a_tenth_of_the_rate_and_it_keeps_the_whole_size(last):
    stored = read_checkpoint(last)
    assert {round(group["initial_lr"], 6) for group in stored["optimizer"]["param_groups"]} == {0.002, 0.02}
    assert stored["meta"]["dataset_meta"]["imgsz"] == 96


def test_it_votes_under_its_config_unless_told_not_to(last, configs, tmp_path):
    assert open_checkpoint(last, configs / CONFIG)[0].bbox_head.suppression.vote
    (tmp_path / "plain.py").write_text(f"_base_ = 'msyolo::{CONFIG}'\nmodel = dict(test_cfg=dict(vote=False))")
    assert not open_checkpoint(last, tmp_path / "plain.py")[0].bbox_head.suppression.vote


def test_every_runtime_finds_the_same_boxes_at_any_size(last, tmp_path):
    model, info, _ = open_checkpoint(last)
    export(last, tmp_path / "model.onnx")
    default = Detector.load(last, precision="float32")
    assert default.backend.runtime == "openvino"
    on_device = Detector(DeviceBackend(model, torch.device("cpu"), "float32", graphs=False), info)
    others = default, Detector.load(tmp_path / "model.onnx", precision="float32"), on_device
    for shape in ((96, 96, 3), (64, 96, 3)):
        image = np.random.randint(256, size=shape, dtype=np.uint8)
        expected = Detector.of(model, info)(image, score_thr=0)
        for detector in others:
            found = detector(image, score_thr=0)
            assert found.scores[0] == pytest.approx(expected.scores[0], rel=1e-3)
            assert np.abs(found.polygons - expected.polygons[0]).max((1, 2)).min() < 0.1
