import copy
import os
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from msyolo.benchmark.synthetic import write_scenes
from msyolo.nn import LEM, SIIM, MixStructureBlock, WTConv

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[1]
CONFIGS = ROOT / "configs"
DETECTORS = sorted({*CONFIGS.glob("baselines/*.py"), *CONFIGS.glob("hybrids/*.py"), *CONFIGS.glob("*/*[nb]_dior-r.py")})
BLOCKS = [WTConv, partial(WTConv, levels=2, basis="bior2.4"), MixStructureBlock, partial(LEM, out_channels=8), SIIM]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.fixture
def run_tool(monkeypatch):
    """Run one of tools/ in this process."""

    def run_tool(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / f"tools/{name}.py"), run_name="__main__")

    return run_tool


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def configs():
    return CONFIGS


@pytest.fixture(params=DETECTORS, ids=lambda path: path.stem)
def detector_config(request):
    """The config of each distinct detector in turn."""
    return request.param


@pytest.fixture(params=BLOCKS)
def block(request):
    """Each block in turn, for 16 channels."""
    return request.param(16)


@pytest.fixture
def training_agreement(block):
    """The lesser cosine of the block's output and gradients, on a device and in a precision, with a CPU's float32."""
    x = torch.randn(2, 16, 25, 25)

    def step(device, dtype, layout):
        own, given = (each.to(device, memory_format=layout) for each in (copy.deepcopy(block).train(), x))
        mixed = dtype != torch.float32
        with torch.autocast(given.device.type, dtype if mixed else None, mixed):
            y = own(given).float()
        gradients = torch.autograd.grad((y * given[:, :1, : y.shape[2], : y.shape[3]]).sum(), own.parameters())
        return y.flatten().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    def training_agreement(device, dtype, layout=torch.channels_last):
        pairs = zip(step(device, dtype, layout), step("cpu", torch.float32, layout), strict=True)
        return torch.stack([torch.cosine_similarity(actual, expected, 0) for actual, expected in pairs]).min()

    return training_agreement


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A tiny dataset of planes, ships and vehicles, in DOTA's layout."""
    folder = tmp_path_factory.mktemp("my scenes")
    write_scenes(folder, {"train": 4, "test": 3}, 96)
    return folder


@pytest.fixture(scope="session")
def build(configs):
    """Build the model of a shipped config, with `model.` options."""
    from mmengine import Config
    from mmengine.registry import MODELS, DefaultScope

    def build(name, **options):
        cfg = Config.fromfile(next(configs.rglob(f"{name}.py")))
        cfg.merge_from_dict({"model": options})
        with DefaultScope.overwrite_default_scope("mmrotate"):
            return MODELS.build(cfg.model)

    return build


@pytest.fixture(scope="session")
def labelled():
    """A data sample that holds the given boxes, all of class 0."""
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    def labelled(boxes):
        instances = InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long))
        return DetDataSample(gt_instances=instances, metainfo={"scale_factor": (1.0, 1.0)})

    return labelled


@pytest.fixture
def largest():
    """A context that records, in `bytes`, the largest tensor made inside it."""

    class Largest(TorchDispatchMode):
        bytes = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.bytes = max(self.bytes, result.nbytes if isinstance(result, torch.Tensor) else 0)
            return result

    return Largest()
