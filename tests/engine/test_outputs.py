"""What runs write: nothing is lost, and nothing of the config's is dropped."""

import json
import shutil
from functools import partial
from unittest.mock import Mock

import pytest
from mmengine.evaluator import BaseMetric
from mmengine.registry import METRICS

from msyolo.engine import GuardHook, plan, testing, training
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.geometry import rbox_iou


@METRICS.register_module(force=True)
class BestOverlap(BaseMetric):
    default_prefix = "mine"

    def process(self, data_batch, data_samples):
        for each in data_samples:
            self.results.append(rbox_iou(each["gt_instances"]["bboxes"], each["pred_instances"]["bboxes"]))

    def compute_metrics(self, results):
        return {"objects": sum(map(len, results)), "mAP_like": max(float(each.max()) for each in results)}


@pytest.fixture(scope="module")
def train(tiny, scenes):
    return partial(training.train, tiny, data=scenes, imgsz=64, epochs=2, amp=False)


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    return train(work_dir=tmp_path_factory.mktemp("run"), cfg_options={"default_hooks.checkpoint.interval": 1}).parent


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_training_into_a_busy_folder_is_refused(train, tmp_path, monkeypatch, resume):
    def second(hook, runner):
        monkeypatch.undo()
        before = (tmp_path / "config.py").read_text()
        with pytest.raises(UserError, match="Another run is training"):
            train(work_dir=tmp_path, seed=1, resume=resume)
        assert (tmp_path / "config.py").read_text() == before

    monkeypatch.setattr(GuardHook, "before_train", second)
    assert train(work_dir=tmp_path).exists()


def test_two_checkpoints_of_one_run_keep_their_own_results(tiny, run, scenes, tmp_path):
    run = shutil.copytree(run, tmp_path / "run")
    for name in ("last.pth", "epoch_1.pth"):
        testing.test(tiny, run / name)
    testing.test(tiny, shutil.copy(run / "epoch_1.pth", run / "last.pth"))  # as while the run went on
    names = sorted(path.parent.name.removeprefix(scenes.name) for path in run.glob("*/metrics.json"))
    assert names == ["-test", "-test-epoch_1", "-test-last-1"]


def test_a_configs_own_evaluator_runs_beside_ours(tiny, train, run, scenes, tmp_path, capsys):
    own = {"type": "BestOverlap", "_delete_": True}
    (tmp_path / "own.py").write_text(
        f"_base_ = {str(tiny)!r}\nval_evaluator = {own}\nmodel = dict(test_cfg=dict(score_thr=0, nms_pre=50))\n"
        "test_evaluator = [dict(type='BestOverlap'), dict(type='RotatedCocoMetric', ann_file='gone.json')]"
    )
    scores = testing.test(tmp_path / "own.py", run / "last.pth", work_dir=tmp_path)
    assert scores == json.loads((tmp_path / "metrics.json").read_text()) and scores["mAP50"] is not None
    assert scores["own_evaluator"]["mine/objects"] == sum(row["objects"] for row in scores["per_class"].values())
    assert scores["own_evaluator"]["r_coco/bbox_mAP_50"] == pytest.approx(scores["mAP50"], abs=1e-3)

    shutil.copytree(scenes / "train", tmp_path / "data/train")
    shutil.copytree(scenes / "test", tmp_path / "data/val")
    training.train(tmp_path / "own.py", tmp_path / "data", 64, 1, work_dir=tmp_path / "run", amp=False)
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("Validation"))
    assert " mAP50 " in line and " mine/mAP_like " in line


def test_a_training_reads_its_dataset_once(train, scenes, tmp_path, monkeypatch):
    shutil.copytree(scenes / "train", tmp_path / "data/train")
    shutil.copytree(scenes / "test", tmp_path / "data/val")
    monkeypatch.setattr(plan, "read_dataset", once := Mock(wraps=read_dataset))
    monkeypatch.setattr("msyolo.datasets.dataset.read_dataset", once)
    train(data=tmp_path / "data", work_dir=tmp_path / "run")
    assert once.call_count == 1
