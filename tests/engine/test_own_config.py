"""The docs' example of our parts inside MMRotate's own RetinaNet config."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from msyolo.engine import testing, training

PLAIN_RUNNER = """
import sys
from mmengine import Config
from mmengine.runner import Runner

assert "msyolo" not in sys.modules
own, shipped, data = sys.argv[1:]

cfg = Config.fromfile(own)
cfg.work_dir, cfg.model.bbox_head.num_classes, cfg.train_cfg.max_epochs = "own", 15, 1
cfg.train_dataloader.update(num_workers=0, persistent_workers=False)
cfg.train_dataloader.dataset.update(data_root=data, ann_file="train/labelTxt/")
cfg.train_dataloader.dataset.data_prefix = dict(img_path="train/images/")
cfg.train_dataloader.dataset.metainfo = dict(classes=("plane", "ship", "vehicle"))
cfg.train_dataloader.dataset.pipeline[3].scale = (64, 64)
cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
Runner.from_cfg(cfg).train()

cfg = Config.fromfile(shipped)
cfg.work_dir, cfg.model.bbox_head.num_classes, cfg.train_cfg.max_epochs = "shipped", 3, 1
for loader in (cfg.train_dataloader, cfg.test_dataloader):
    loader.num_workers = 1
    loader.dataset.update(data_root=data, metainfo=dict(classes=("plane", "ship", "vehicle")))
    for step in loader.dataset.pipeline:
        if "size" in step:
            step.size = 64
runner = Runner.from_cfg(cfg)
runner.train()
assert "msyolo/mAP50" in runner.test()
"""


@pytest.fixture
def own(tmp_path):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    (tmp_path / "own.py").write_text(re.search(r'```python\n(_base_ = "mmrotate::.*?)```', page, re.S)[1])
    return tmp_path / "own.py"


def test_a_plain_runner_needs_no_import(own, configs, scenes, tmp_path):
    shipped = configs / "hwanet/hwanet-n_nwpu.py"
    subprocess.run([sys.executable, "-c", PLAIN_RUNNER, own, shipped, scenes], cwd=tmp_path, check=True)
    assert (tmp_path / "own/epoch_1.pth").exists() and (tmp_path / "shipped/last.pth").exists()


def test_the_tools_point_it_at_any_data(own, scenes, tmp_path):
    checkpoint = training.train(own, scenes, imgsz=64, epochs=1, work_dir=tmp_path / "run")
    scores = testing.test(own, checkpoint, cfg_options={"model.test_cfg.score_thr": 0, "model.test_cfg.nms_pre": 20})
    assert list(scores["per_class"]) == ["plane", "ship", "vehicle"]
    assert sum(row["detections"] for row in scores["per_class"].values()) > 0

    # Training is refused through this wrapper, which is no reason to refuse a test.
    mixed = "dict(_delete_=True, type='MultiImageMixDataset', dataset=_base_.train_dataloader.dataset, pipeline=[])"
    (tmp_path / "mixed.py").write_text(f"_base_ = 'own.py'\ntrain_dataloader = dict(dataset={mixed})")
    assert list(testing.test(tmp_path / "mixed.py", checkpoint)["per_class"]) == ["plane", "ship", "vehicle"]
