"""A config made only of MMRotate's parts trains and validates through MMRotate's own tool, on the supplied kernels."""

import json
import math
import os
import subprocess
import sys

import pytest

CONFIG = """
_base_ = "mmrotate::oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py"
model = dict(
    backbone=dict(depth=18, base_channels=8, init_cfg=None),
    neck=dict(in_channels=[8, 16, 32, 64]),
    roi_head=dict(bbox_head=dict(num_classes=3, fc_out_channels=16)),
    train_cfg=dict(rcnn=dict(sampler=dict(num=16))),
    test_cfg=dict(rpn=dict(max_per_img=16), rcnn=dict(score_thr=0)),
)
_data = dict(
    data_root={root!r},
    ann_file="train/labelTxt/",
    data_prefix=dict(img_path="train/images/"),
    metainfo=dict(classes=("plane", "ship", "vehicle")),
)
train_dataloader = dict(num_workers=0, persistent_workers=False, dataset=_data)
val_dataloader = dict(num_workers=0, persistent_workers=False, dataset=_data)
_base_.train_dataloader.dataset.pipeline[3].scale = (64, 64)
_base_.val_dataloader.dataset.pipeline[1].scale = (64, 64)
train_cfg = dict(max_epochs=1, val_interval=1)
"""


@pytest.mark.skipif("MSYOLO_SLOW" not in os.environ, reason="set MSYOLO_SLOW: DOTAMetric starts four interpreters")
def test_mim_trains_oriented_rcnn_and_scores_it_with_dota_metric(scenes, tmp_path):
    (tmp_path / "own.py").write_text(CONFIG.format(root=str(scenes)))
    command = [sys.executable, "-m", "mim", "train", "onedl-mmrotate", "own.py", "--work-dir", "run"]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)

    (log,) = tmp_path.glob("run/*/vis_data/scalars.json")
    trained, *_, validated = map(json.loads, log.read_text().splitlines())
    assert math.isfinite(trained["loss"]) and trained["grad_norm"] > 0
    assert 0 <= validated["dota/mAP"] <= 1
