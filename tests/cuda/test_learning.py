"""Models learn on a GPU, and CUDA graphs give what eager mode gives."""

import copy
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmengine.optim import build_optim_wrapper

from msyolo import Detector
from msyolo.benchmark.synthetic import write_scenes
from msyolo.engine import testing
from msyolo.engine.training import train

MODELS = ["msyolo/msyolo11-n_dior-r", "hwanet/hwanet-n-obb_dior-r"]


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    write_scenes(folder := tmp_path_factory.mktemp("lessons"), {"train": 64, "test": 16}, 96)
    return folder


@pytest.mark.parametrize(
    ("name", "dtype", "graphs"),
    [
        *((MODELS[1], dtype, False) for dtype in ("float32", "bfloat16", "float16")),
        (MODELS[0], "bfloat16", False),
        *((name, "bfloat16", True) for name in MODELS),
    ],
)
def test_a_model_learns_to_find_objects_in_other_images(name, dtype, graphs, configs, lessons, tmp_path):
    options = {"optim_wrapper.dtype": dtype, "optim_wrapper.cuda_graphs": graphs, "train_dataloader.num_workers": 0}
    last = train(configs / f"{name}.py", lessons, 96, 30, 8, work_dir=tmp_path, cfg_options=options)
    assert testing.test(configs / f"{name}.py", last, lessons, work_dir=tmp_path / "test")["mAP50"] > 0.3


@pytest.mark.parametrize("name", MODELS)
def test_graphs_take_the_steps_that_eager_mode_takes(name, build, labelled, gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    eager = build(Path(name).name).to(gpu).train()
    models, collate = [eager, copy.deepcopy(eager)], eager.collate()
    settings = {"type": "msyolo.AutoAmpOptimWrapper", "dtype": "float32", "optimizer": {"type": "SGD", "lr": 1e-3}}
    wrappers = [build_optim_wrapper(each, {**settings, "cuda_graphs": each is not eager}) for each in models]
    for count in (3, 70) * 7:  # two shapes of batch, with new pixels and boxes at each step
        boxes = torch.rand(count, 5) * torch.tensor([96, 96, 20, 20, 1]) + torch.tensor([0, 0, 8, 8, 0])
        batch = collate(
            [{"inputs": torch.randint(256, (3, 96, 96)).byte(), "data_samples": labelled(boxes)} for _ in "ab"]
        )
        start = copy.deepcopy(eager.state_dict())
        models[1].load_state_dict(start)  # so that rounding does not add up
        losses = [model.train_step(batch, wrapper) for model, wrapper in zip(models, wrappers, strict=True)]
        torch.testing.assert_close(*losses, rtol=1e-3, atol=1e-4)
        steps = [
            torch.cat([(value - start[key]).flatten() for key, value in each.named_parameters()]) for each in models
        ]
        assert (steps[0] - steps[1]).norm() < 0.02 * steps[0].norm()
        torch.testing.assert_close(*(dict(each.named_buffers()) for each in models), rtol=1e-3, atol=1e-4)
    assert len(wrappers[1].replayed.graphs) == 2


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_graphs_find_what_eager_mode_finds(precision, configs, gpu):
    eager, replayed = (
        Detector.load("msyolo11-n_ssdd", runtime=runtime, device=gpu.type, precision=precision)
        for runtime in ("torch", "cuda-graphs")
    )
    sea = cv2.imread(configs.parent / "docs/sea.jpg")
    for turn in range(12):  # two shapes, with other pixels and another threshold each time
        image, threshold = np.roll(np.rot90(sea, turn), 7 * turn, 0)[:, 64 * (turn % 2) :], 0.2 + turn / 100
        expected, found = eager(image, threshold), replayed(image, threshold)
        assert len(found.scores) == len(expected.scores) > 0
        np.testing.assert_allclose(found.polygons, expected.polygons, atol=0.5)
    assert replayed.backend.run.graphs
