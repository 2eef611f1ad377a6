"""Two CPU processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import torch

from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import testing
from msyolo.formats import read_dataset

TOOLS = Path(__file__).parents[2] / "tools"


def free_port():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        return str(server.getsockname()[1])


def test_torchrun_trains_and_slurm_scores_an_odd_test_set_as_one_process_does(configs, scenes, tmp_path):
    config, data, run = configs / "baselines/yolo11-n-obb_dior-r.py", tmp_path / "data", tmp_path / "run"
    shutil.copytree(scenes, data)
    # Unshuffled, the second process gets only these images.
    for labels in sorted((data / "train/labelTxt").iterdir())[1::2]:
        labels.write_text("")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={free_port()}"]
    arguments = ["--data", data, "--imgsz=64", "--epochs=2", "--batch=2", "--no-amp", "--work-dir", run]
    options = ["--cfg-options", "train_dataloader.sampler.shuffle=False", "custom_hooks.1.share=1"]
    subprocess.run([*torchrun, TOOLS / "train.py", config, *arguments, *options], check=True, timeout=600)
    assert read_checkpoint(run / "last.pth")["meta"]["iter"] == 2

    assert len(read_dataset(data).split("test")) % 2 == 1
    slurm = {"SLURM_NTASKS": "2", "SLURM_NODELIST": "localhost", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    command = [sys.executable, TOOLS / "test.py", config, run / "last.pth", "--work-dir", tmp_path / "two"]
    command += ["--launcher", "slurm", "--cfg-options", "model.test_cfg.score_thr=0"]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    tasks = [
        subprocess.Popen(command, env={**os.environ, **slurm, **threads, "SLURM_PROCID": rank, "SLURM_LOCALID": rank})
        for rank in "01"
    ]
    assert [task.wait(600) for task in tasks] == [0, 0]
    alone = testing.test(
        config, run / "last.pth", work_dir=tmp_path / "one", cfg_options={"model.test_cfg.score_thr": 0}
    )
    assert json.loads((tmp_path / "two/metrics.json").read_text()) == alone
    one, two = (
        [path.read_text() for path in sorted(tmp_path.glob(f"{name}/predictions/*"))] for name in ("one", "two")
    )
    assert one == two and any(one)
