"""Training, testing and predicting on a GPU."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch

from msyolo import Detector
from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import GuardHook, testing
from msyolo.engine.training import train
from msyolo.formats import read_dataset

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "configs"
SHIPPED = "msyolo11-n_ssdd"


def test_a_detector_trains_and_its_checkpoint_runs_on_both_devices(detector_config, scenes, tmp_path, gpu):
    last = train(detector_config, scenes, 128, 1, 2, work_dir=tmp_path, cfg_options={"model.backbone.init_cfg": None})
    assert all(each.isfinite().all() for each in read_checkpoint(last)["state_dict"].values())
    assert 0 <= testing.test(detector_config, last, scenes, work_dir=tmp_path / "test")["mAP50"] <= 1
    image = read_dataset(scenes).split("test")[0].image
    for device in gpu.type, "cpu":
        assert np.isfinite(Detector.load(last, runtime="torch", device=device)(image).polygons).all()


def test_a_stopped_run_in_float16_resumes_with_its_optimiser(scenes, tmp_path, monkeypatch):
    options = {"optim_wrapper.dtype": "float16", "train_dataloader.num_workers": 0}
    config = CONFIGS / "msyolo/msyolo11-n_dior-r.py"
    run = partial(train, config, scenes, 64, 12, 2, work_dir=tmp_path, cfg_options=options)

    def stop(hook, runner):
        if runner.epoch == 10:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GuardHook, "before_train_epoch", stop)
        run()
    stopped = read_checkpoint(tmp_path / "last.pth")
    resumed = read_checkpoint(run(resume=True))
    steps = [max(each.get("step", 0) for each in saved["optimizer"]["state"].values()) for saved in (stopped, resumed)]
    assert resumed["meta"]["iter"] == 24 and 4 < steps[0] < steps[1] <= steps[0] + 4


def test_a_benchmark_row_is_trained_and_timed_there(scenes, tmp_path):
    options = ["--only=msyolo11-n", "--data", scenes, "--imgsz=64", "--epochs=1", "--work-dir", tmp_path]
    subprocess.run([sys.executable, ROOT / "tools/benchmark.py", "table7", *options], check=True)
    (row,) = json.loads((tmp_path / "results.json").read_text())["rows"]
    for record in row["runs"][0]["training"], row["cost"]:
        assert record["machine"].startswith(torch.cuda.get_device_name()) and record["peak_mb"] > 10


def test_one_process_trains_and_tests_over_nccl(scenes, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    config = CONFIGS / "msyolo/msyolo11-n_dior-r.py"
    arguments = ["--data", scenes, "--imgsz=64", "--work-dir", tmp_path]
    subprocess.run([*torchrun, ROOT / "tools/train.py", config, *arguments, "--epochs=2", "--batch=2"], check=True)
    subprocess.run([*torchrun, ROOT / "tools/test.py", config, tmp_path / "last.pth", *arguments], check=True)
    assert read_checkpoint(tmp_path / "last.pth")["meta"]["iter"] == 4 and (tmp_path / "metrics.json").exists()


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_the_shipped_weights_find_what_they_find_on_a_cpu(precision, gpu):
    on_cpu = Detector.load(SHIPPED, runtime="torch", device="cpu")(ROOT / "docs/sea.jpg")
    on_gpu = Detector.load(SHIPPED, device=gpu.type, precision=precision)(ROOT / "docs/sea.jpg")
    shapes = shapely.polygons(on_gpu.polygons)[:, None], shapely.polygons(on_cpu.polygons)
    ious = shapely.area(shapely.intersection(*shapes)) / shapely.area(shapely.union(*shapes))
    assert len(on_gpu.scores) == len(on_cpu.scores) > 0 and ious.max(0).min() > 0.8
