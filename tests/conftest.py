import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from msyolo.benchmark.synthetic import write_scenes

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[1]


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
    return ROOT / "configs"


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
