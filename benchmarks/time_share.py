"""Print the share of a training step's CPU time that is spent behind `mmcv._ext`, for each baseline.

    python benchmarks/time_share.py [NAME ...] [--imgsz 320] [--steps 2]

A step is the forward pass, the losses, the backward pass and SGD, on two synthetic scenes, from random weights. Every
model also predicts once, so with a Python whose mmcv is compiled this shows that the baselines run beside it.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import torch
from mmengine.logging import MMLogger
from mmengine.registry import DATASETS, MODELS, init_default_scope

from msyolo.benchmark.synthetic import write_scenes
from msyolo.engine.plan import plan_training
from msyolo.kernels.extension import Extension
from msyolo.nn.layout import channels_last
from msyolo.nn.winograd import use_winograd

BASELINES = Path(__file__).parents[1] / "configs/baselines"


def time_kernels():
    """From now on, add the CPU time of each kernel call to the counter that is returned."""
    spent, find = Counter(), Extension.__getattr__

    def find_timed(self, name):
        kernel = find(self, name)

        def timed(*args, **kwargs):
            start = time.process_time()
            result = kernel(*args, **kwargs)
            spent[name] += time.process_time() - start
            return result

        return timed

    Extension.__getattr__ = find_timed
    return spent


def measure(config, data, imgsz, steps, spent):
    cfg, *_ = plan_training(config, data, imgsz)
    cfg.model.backbone.init_cfg = None
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    use_winograd(model)
    MMLogger.get_current_instance().setLevel("ERROR")
    model.init_weights()
    channels_last(model).train()
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    optimizer = torch.optim.SGD(model.parameters(), 1e-6, 0.9)
    for step in range(steps):
        batch = {key: [item[key] for item in (dataset[0], dataset[1])] for key in ("inputs", "data_samples")}
        if step < 2:  # the first step warms up, unless it is the only one
            spent.clear()
            start = time.process_time()
        loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 35, error_if_nonfinite=True)
        optimizer.step()
    total = time.process_time() - start
    line = f"{total / max(steps - 1, 1):.2f} s a step, kernels {spent.total() / total:.1%}"
    line += "".join(f", {name} {seconds / total:.1%}" for name, seconds in spent.most_common(3))
    with torch.no_grad():
        (result,) = model.eval().test_step({key: values[:1] for key, values in batch.items()})
    return f"{line}; {len(result.pred_instances)} boxes predicted"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="starts of config names; by default all but the YOLOs")
    parser.add_argument("--imgsz", type=int, default=320)
    parser.add_argument("--steps", type=int, default=2)
    args = parser.parse_args()
    init_default_scope("mmrotate")
    spent = time_kernels()
    with tempfile.TemporaryDirectory() as data:
        write_scenes(Path(data), {"train": 2, "test": 1}, args.imgsz)
        for config in [path for name in args.names or ["[!y]"] for path in sorted(BASELINES.glob(f"{name}*.py"))]:
            print(f"{config.stem}: {measure(config, data, args.imgsz, args.steps, spent)}", flush=True)
