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


GRADIENT = """
import sys, torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from msyolo.models import YOLOOBBHead

def gradient(images, wrap=lambda module: module):
    torch.manual_seed(0)
    head, maps = YOLOOBBHead(1, [8], strides=[8]).eval(), torch.randn(4, 8, 8, 8)
    boxes = [torch.tensor([[20 + 9 * row, 30, 24, 12, 0.3] for row in range(n)]).view(-1, 5) for n in (3, 2, 0, 1)]
    labelled = [InstanceData(bboxes=each, labels=torch.zeros(len(each)).long()) for each in boxes]
    samples = [DetDataSample(gt_instances=each) for each in labelled]
    sum(head.loss([maps[images]], samples[images]).values()).backward()
    return torch.cat([weight.grad.flatten() for weight in head.parameters() if weight.requires_grad])

alone = gradient(slice(4))
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
torch.distributed.all_reduce(shared := gradient(slice(2 * rank, 2 * rank + 2)))
torch.testing.assert_close(shared / 2, alone, rtol=1e-3, atol=1e-4)  # DistributedDataParallel takes the mean
"""


def test_two_processes_take_the_step_of_one_with_the_whole_batch(tmp_path):
    (tmp_path / "gradient.py").write_text(GRADIENT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={free_port()}"]
    assert subprocess.run([*torchrun, tmp_path / "gradient.py"], timeout=600).returncode == 0
