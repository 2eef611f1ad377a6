"""MMRotate's own configs through our tools. benchmarks/zoo.py runs them all."""

import json
import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from mmrotate.datasets import DOTADataset
from mmrotate.models.losses import GDLoss_v1

from msyolo.checkpoint.building import build_model, load_model
from msyolo.config.editing import load_config
from msyolo.engine.training import train
from msyolo.errors import UserError
from msyolo.models import GaussianLoss

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/zoo.py"))
ZOO = SCRIPT["ZOO"]
REDET = ZOO / "redet/redet-le90_re50_refpn_1x_dota.py"
RETINANET = ZOO / "rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py"
NARROW = (
    "backbone=dict(_delete_=True, type='mmdet.ResNet', depth=18, stem_channels=8, base_channels=8), "
    "neck=dict(type='mmdet.FPN', in_channels=[8, 16, 32, 64])"
)


def narrowed(config, folder):
    """The config on a small ResNet, which needs none of our kernels. ReDet is then RoI Transformer with its pooling."""
    (folder / "narrow.py").write_text(f"_base_ = {str(config)!r}\nmodel = dict({NARROW})")
    return folder / "narrow.py"


@pytest.mark.parametrize(
    "name",
    [
        "cfa/cfa-qbox_r50_fpn_1x_dota",
        "gliding_vertex/gliding-vertex-qbox_r50_fpn_1x_dota",
        "h2rbox/h2rbox-le90_r50_fpn_adamw-1x_dota",
        "h2rbox_v2/h2rbox_v2-le90_r50_fpn-6x_hrsc",
        "oriented_rcnn/oriented-rcnn-le90_r50_fpn_6x_ssdd",
        "oriented_reppoints/oriented-reppoints-qbox_r50_fpn_1x_dota",
        "r3det/r3det-tiny-oc_r50_fpn_1x_dota",
        "redet/redet-le90_re50_refpn_1x_dota",
        "rotated_fcos/rotated-fcos-le90_r50_fpn_1x_dota",
        "rotated_fcos/rotated-fcos-le90_r50_fpn_kld_1x_dota",
        "rotated_reppoints/rotated-reppoints-qbox_r50_fpn_1x_dota",
        "s2anet/s2anet-le135_r50_fpn_1x_dota",
        "sasm_reppoints/sasm-reppoints-qbox_r50_fpn_1x_dota",
    ],
)
def test_each_family_takes_a_step_and_predicts(name, tmp_path):
    SCRIPT["step_and_predict"](narrowed(ZOO / f"{name}.py", tmp_path), tmp_path)


def test_the_gaussian_loss_is_mmrotates_but_finite_for_flat_boxes():
    boxes, target = (torch.rand(2, 64, 5) * torch.tensor([9, 9, 9, 9, 3]) + 1).unbind()
    assert GaussianLoss("kld", "log1p")(boxes, target).equal(GDLoss_v1("kld", "log1p")(boxes, target))
    boxes[:48, 2] = boxes[32:, 3] = 0
    loss = GaussianLoss("kld", "log1p")(boxes.requires_grad_(), target).sum()
    assert loss.isfinite() and torch.autograd.grad(loss, boxes)[0].isfinite().all()


@pytest.mark.skipif(find_spec("e2cnn") is not None, reason="e2cnn is installed")
def test_a_missing_package_is_named(run_tool, scenes, tmp_path):
    with pytest.raises(SystemExit, match="needs the package e2cnn"):
        run_tool("train", REDET, "--data", scenes, "--work-dir", tmp_path)


def test_a_config_that_mmrotate_cannot_build_stops_with_the_cause():
    verdicts = [SCRIPT["outcome"](next(ZOO.rglob(name))) for name in SCRIPT["BROKEN"]]
    assert all(verdict.startswith("broken in MMRotate") for verdict in verdicts)
    assert "rotated-retinanet-obb-le135" in verdicts[0] and "S2ANet, which is not registered" in verdicts[1]


def test_missing_pretrained_weights_are_named(scenes, tmp_path):
    options = {"model.backbone.init_cfg": {"type": "Pretrained", "checkpoint": str(tmp_path / "gone.pth")}}
    with pytest.raises(UserError, match=r"starts from .*gone\.pth.*init_cfg=None"):
        train(narrowed(RETINANET, tmp_path), scenes, work_dir=tmp_path, cfg_options=options)


def test_redet_loads_the_filters_of_its_own_weights(tmp_path):
    pytest.importorskip("e2cnn")
    cfg = load_config(REDET)
    cfg.model.backbone.update(depth=18, base_channels=8, stem_channels=8)
    cfg.model.neck.update(in_channels=[8, 16, 32, 64])
    trained, images = build_model(cfg).train(), torch.rand(1, 3, 64, 64)
    torch.save({"state_dict": trained.state_dict()}, tmp_path / "redet.pth")
    loaded, _ = load_model(tmp_path / "redet.pth", cfg)
    torch.testing.assert_close(loaded.extract_feat(images), trained.eval().extract_feat(images))


def test_a_zoo_checkpoint_turns_a_geotiff_into_geojson(gis, run_tool, tmp_path):
    """The weights are set so that the head reports the first anchor of each cell as a ship."""
    config, classes = narrowed(RETINANET, tmp_path), DOTADataset.METAINFO["classes"]
    config.write_text(config.read_text() + "\nmodel['bbox_head'] = dict(stacked_convs=1)")
    model = build_model(load_config(config))
    for layer in (model.bbox_head.retina_cls, model.bbox_head.retina_reg):
        layer.weight.data.zero_()
        layer.bias.data.zero_()
    model.bbox_head.retina_cls.bias.data.fill_(-20)[classes.index("ship")] = 2
    meta = {"CLASSES": classes, "mmdet_version": "0.1.0", "config": "raise SystemExit", "epoch": 12, "iter": 76800}
    torch.save({"meta": meta, "state_dict": model.state_dict()}, tmp_path / "zoo.pth")
    gis.scene(tmp_path / "scene.tif", np.random.randint(1, 256, (128, 128, 3), np.uint8))
    arguments = tmp_path / "zoo.pth", tmp_path / "scene.tif", "--out", tmp_path / "out", "--imgsz", 128
    with pytest.raises(SystemExit, match="Give --config"):
        run_tool("predict", *arguments)
    run_tool("predict", *arguments, "--config", config)
    features = json.loads((tmp_path / "out/scene.geojson").read_bytes())["features"]
    assert {each["properties"]["class"] for each in features} == {"ship"}
    assert [each["properties"]["score"] for each in features] == pytest.approx([0.881] * len(features), abs=1e-3)
    # The scene is 64 m wide, at 500 km east and 5,000 km north in UTM zone 31.
    centres = np.array([each["geometry"]["coordinates"][0][:4] for each in features]).mean(1)
    assert (centres > (2.99999, 45.15289)).all() and (centres < (3.00082, 45.15349)).all()
