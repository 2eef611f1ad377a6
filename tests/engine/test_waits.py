"""On `meta`, reading a value raises, and so does a shape that depends on one. So what runs there never waits."""

import pytest
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, DefaultScope
from torch.utils._python_dispatch import TorchDispatchMode

from msyolo.checkpoint.building import build_model
from msyolo.config.editing import load_config
from msyolo.inference.backends.device import DeviceBackend

NAMES = [
    "msyolo/msyolo-plus-n_dior-r",
    "msyolo/msyolo11-n_dior-r",
    "hwanet/hwanet-n_nwpu",
    "hwanet/hwanet-n-obb_dior-r",
]


class Launches(TorchDispatchMode):
    """Counts the operators that do work, which views do not."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("recipe", ["paper", "short"])
@pytest.mark.parametrize("name", NAMES)
def test_a_training_step_never_waits_and_keeps_its_budget(name, recipe, configs, labelled, monkeypatch):
    # As on a GPU, PyTorch may clip all gradients in one call.
    monkeypatch.setattr(torch.utils._foreach_utils, "_get_foreach_kernels_supported_devices", lambda: ["meta"])
    cfg = load_config(configs / f"{name}.py")
    model, settings = build_model(cfg).train(), cfg.recipes[recipe]
    item = {
        "inputs": torch.zeros(3, 64, 64, dtype=torch.uint8),
        "data_samples": labelled(torch.tensor([[9.0, 9, 8, 5, 1]])),
    }
    batch = model.collate()([item] * 2)
    model.to("meta")
    with DefaultScope.overwrite_default_scope("mmrotate"):
        wrapper = build_optim_wrapper(model, settings.optim_wrapper)
        hook = settings.custom_hooks[0]
        average = MODELS.build({"type": hook.ema_type, "model": model, "update_buffers": True})
    average.steps = torch.tensor(1)  # on the host, and past the first update, which only copies
    for _ in range(2):
        with Launches() as launches:
            losses = model.train_step(batch, wrapper)
            average.update_parameters(model)
    assert losses["loss"].is_meta and wrapper.grad_norm.is_meta and average.steps == 3
    assert len(wrapper.optimizer.param_groups) <= 3 and len(wrapper.optimizer.state) > 100
    assert 1000 < launches.count <= 3000


@pytest.mark.parametrize("name", NAMES)
def test_the_cuda_backends_network_never_waits(name, configs):
    model = build_model(load_config(configs / f"{name}.py"))
    backend = DeviceBackend(model, torch.device("meta"), "auto", graphs=False)
    inputs = backend.preprocess(torch.zeros(2, 60, 90, 3, dtype=torch.uint8).numpy())
    boxes, scores = backend.network(inputs, 0.25)
    assert inputs.dtype == torch.uint8 and boxes.is_meta
    assert boxes.shape == (2, 126, 5) and scores.shape == (2, 126, model.bbox_head.num_classes)


def test_the_step_that_a_graph_records_is_the_usual_step(tiny, labelled):
    models = [build_model(load_config(tiny)).train() for _ in range(2)]
    models[1].load_state_dict(models[0].state_dict())
    sample = labelled(torch.tensor([[30.0, 30, 20, 9, 1]]))
    batch = models[0].collate()([{"inputs": torch.randint(256, (3, 64, 64)).byte(), "data_samples": sample}] * 2)
    settings, losses = {"type": "msyolo.AutoAmpOptimWrapper", "optimizer": {"type": "SGD", "lr": 0.01}}, []
    for model, graphs in zip(models, (False, True), strict=True):
        wrapper = build_optim_wrapper(model, {**settings, "dtype": "float32", "cuda_graphs": graphs})
        losses.append([model.train_step(batch, wrapper) for _ in range(3)])
    assert losses[0][0]["loss"] != losses[0][2]["loss"]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(model.state_dict() for model in models))
