"""A training step and a prediction with each distinct detector, through its own shipped pipeline."""

import pytest
import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS, DefaultScope

from msyolo.checkpoint.file import plain
from msyolo.checkpoint.matching import check_settings
from msyolo.config.editing import nested
from msyolo.engine import AutoAmpOptimWrapper
from msyolo.engine.plan import plan_training
from msyolo.evaluation.metric import to_detections
from msyolo.nn.layout import channels_last

SIZE = 96


def shrink(model):
    """Fewer proposals and detections, which is all that makes a 96 px step slow."""
    model.backbone.init_cfg = None
    for node in nested([model.get("train_cfg"), model.get("test_cfg")]):
        node.update({key: 16 for key in node.keys() & {"num", "nms_pre", "max_per_img"}})
        node.update({key: 0 for key in node.keys() & {"score_thr"}})


def configured_strides(model):
    keys = ("strides", "point_strides", "featmap_strides")
    return [list(node[key]) for node in nested(model) for key in keys if key in node]


def test_a_step_with_and_without_objects_then_a_prediction(detector_config, scenes):
    cfg, *_ = plan_training(detector_config, scenes, SIZE)
    as_written = plain(cfg.model)
    shrink(cfg.model)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        model = channels_last(MODELS.build(cfg.model))
        learned, tested = (DATASETS.build(loader.dataset) for loader in (cfg.train_dataloader, cfg.test_dataloader))
        full, empty = learned[0], learned[1]
        assert len(full["data_samples"].gt_instances) > 0
        empty["data_samples"].gt_instances = empty["data_samples"].gt_instances[:0]

        for batch in ([full, empty], [empty]):
            model.zero_grad()
            loss, _ = model.parse_losses(model(**model.data_preprocessor(pseudo_collate(batch), True), mode="loss"))
            loss.backward()
            # Several processes need a gradient for every weight, in every step.
            learning = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
            assert cfg.get("find_unused_parameters") or [name for name, grad in learning.items() if grad is None] == []
            assert all(grad.isfinite().all() for grad in learning.values() if grad is not None)
            assert loss.isfinite() and loss > 0

        with torch.no_grad():
            (result,) = model.eval().test_step(pseudo_collate([tested[0]]))
            strides = [256 // level.shape[-1] for level in model.extract_feat(torch.zeros(1, 3, 32, 256))]
    found = to_detections(result.pred_instances)
    assert len(found.scores) > 0 and found.polygons.shape[1:] == (4, 2) and set(found.labels) <= {0, 1, 2}
    assert all(each == strides[: len(each)] for each in configured_strides(cfg.model))
    # A checkpoint stores the config as building has left it.
    check_settings(plain(cfg.model), as_written, detector_config)


def test_mixed_precision_ends_before_an_mmrotate_head(build):
    model = build("msyolo11-n-rtmdet-r_dior-r")
    wrapper = AutoAmpOptimWrapper(torch.optim.SGD(model.parameters()), "bfloat16")
    seen = []
    model.backbone.register_forward_hook(lambda *call: seen.append(call[-1][0].dtype))
    for _ in range(2):
        with wrapper.optim_context(model):
            assert {level.dtype for part in model(torch.rand(2, 3, 64, 64)) for level in part} == {torch.float32}
    assert seen == [torch.bfloat16] * 2


@pytest.mark.parametrize("name", ["s2anet-r50", "r3det-r50", "aopg-r50", "gghl-d53"])
def test_a_step_in_bfloat16_is_finite(name, configs, scenes):
    cfg, *_ = plan_training(configs / f"baselines/{name}_dior-r.py", scenes, SIZE)
    shrink(cfg.model)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        model = channels_last(MODELS.build(cfg.model))
        batch = pseudo_collate([DATASETS.build(cfg.train_dataloader.dataset)[0]])
    wrapper = AutoAmpOptimWrapper(torch.optim.SGD(model.parameters(), 1e-4), "bfloat16", clip_grad={"max_norm": 35})
    loss = model.train_step(batch, wrapper)["loss"]
    assert loss.dtype == torch.float32 and 0 < loss < torch.inf and 0 < wrapper.grad_norm < torch.inf
