"""Against Ultralytics itself. It patches torch, OpenCV and Pillow when imported, so it gets a process of its own."""

import importlib.util
import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from msyolo.checkpoint.building import build_model
from msyolo.checkpoint.file import read_checkpoint
from msyolo.config.editing import load_config, set_num_classes
from msyolo.engine.finetuning import starting_weights
from msyolo.formats import read_dataset, read_image

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ultralytics"), reason="needs the peer extra")

CASES = {
    "yolo11n-obb": ("yolo11-n-obb_dior-r", "n"),
    "yolo11n": ("yolo11-n_nwpu", "n"),
    "yolov8n-obb": ("yolov8-n-obb_dior-r", "n"),
    "yolov8n": ("yolov8-n_nwpu", "n"),
    "yolo11m-obb": ("yolo11-n-obb_dior-r", "m"),
    "yolov8m": ("yolov8-n_nwpu", "m"),
}
PEER = """
import json, pathlib, sys, torch
from ultralytics.nn.tasks import DetectionModel, OBBModel
from msyolo.checkpoint.conversion import convert_weights
from msyolo.errors import UserError

def peer(name):
    return (OBBModel if "obb" in name else DetectionModel)(f"{name}.yaml", nc=3, verbose=False)

torch.manual_seed(0)
images, results = torch.load("images.pt"), {}
for name in json.loads(sys.argv[1]):
    model = peer(name)
    model.names, model.args = {0: "c", 1: "b", 2: "a"}, {"imgsz": 320}
    # With its starting statistics, a peer gives the same output for every image.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.data.uniform_(0.3, 0.7)
    for tower in model.model[-1].cv3:
        tower[-1].bias.data.zero_()
    with torch.no_grad():
        model.train()(images)
        torch.save({"model": model.half()}, f"{name}.pt")
        # In float64, since an untrained network magnifies rounding by an amount that depends on the processor.
        results[name] = model.double().eval()(images[:2].double())[0].mT.float()
    convert_weights(f"{name}.py", f"{name}.pt", f"{name}.pth")

model = torch.load("yolo11n.pt", weights_only=False)["model"]
model.model[9].cv1.act = torch.nn.Identity()
torch.save({"model": model}, "altered.pt")
for source in ["yolov8n.pt", "altered.pt"]:
    try:
        convert_weights("yolo11n.py", source, "wrong.pth")
    except UserError as error:
        results[source] = str(error)
torch.save(results, "results.pt")
"""


@pytest.fixture(scope="module")
def peer(shared_data, configs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("peer")
    samples = read_dataset(shared_data / "nwpu_vhr10").split("train")[::90]
    images = np.stack([cv2.resize(read_image(sample.image), (160, 128)) for sample in samples])
    images = torch.from_numpy(images).permute(0, 3, 1, 2).flip(1) / 255
    torch.save(images, folder / "images.pt")
    for name, (config, scale) in CASES.items():
        base = str(configs / "baselines" / f"{config}.py")
        (folder / f"{name}.py").write_text(f"_base_ = {base!r}\nmodel = dict(backbone=dict(scale={scale!r}))")
    env = {**os.environ, "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)}
    subprocess.run([sys.executable, "-c", PEER, json.dumps(list(CASES))], cwd=folder, env=env, check=True)
    return folder, images[:2], torch.load(folder / "results.pt")


@pytest.mark.parametrize("name", CASES)
def test_decoded_boxes_and_scores_agree(peer, build, name):
    folder, images, results = peer
    theirs, (config, scale) = results[name], CASES[name]
    assert (theirs[0, :, :4] - theirs[1, :, :4]).abs().max() > 1
    assert (theirs[0, :, 4:7] - theirs[1, :, 4:7]).abs().max() > 0.05

    checkpoint = read_checkpoint(folder / f"{name}.pth")
    assert checkpoint["meta"]["dataset_meta"]["classes"] == ("c", "b", "a")
    assert checkpoint["meta"]["dataset_meta"]["imgsz"] == 320
    model = build(config, backbone={"scale": scale}, bbox_head={"num_classes": 3}).eval()
    model.load_state_dict(checkpoint["state_dict"])
    with torch.no_grad():
        out = model.bbox_head.anchors(model.double().extract_feat(images.double()))
        boxes = model.bbox_head.boxes(out)
    ours = torch.cat([boxes[..., :4], out.logits.sigmoid(), boxes[..., 4:]], 2)
    torch.testing.assert_close(ours[..., : theirs.shape[2]], theirs, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "config", "neck"),
    [("yolo11n-obb", "msyolo/msyolo11-n", "neck"), ("yolov8n", "hybrids/hwanet-n-rtmdet-r", "neck.0")],
)
def test_converted_weights_start_a_wavelet_model_or_a_hybrid(peer, configs, name, config, neck):
    checkpoint, cfg = read_checkpoint(peer[0] / f"{name}.pth"), load_config(configs / f"{config}_dior-r.py")
    set_num_classes(cfg, 1)
    weights, _ = starting_weights(cfg, build_model(cfg).state_dict(), ["a"], checkpoint, name)
    for ours, theirs in [("backbone.stem", "backbone.stem"), (f"{neck}.p3.merge", "neck.p3.merge")]:
        assert torch.equal(weights[f"{ours}.conv.weight"], checkpoint["state_dict"][f"{theirs}.conv.weight"])


def test_other_networks_are_refused(peer):
    folder, _, results = peer
    assert "are not those of" in results["yolov8n.pt"]
    assert "computes something else" in results["altered.pt"]
    assert not (folder / "wrong.pth").exists()
