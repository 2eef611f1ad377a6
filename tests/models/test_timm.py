import shutil

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from msyolo import Detector
from msyolo.checkpoint.building import load_model
from msyolo.engine import testing, training
from msyolo.errors import UserError
from msyolo.export.writing import export
from msyolo.models import TIMMBackbone

CONFIG = "backbones/mobilenetv4-yolo11-n-obb_dior-r.py"


@pytest.mark.parametrize("name", ["test_resnet", "test_convnext", "test_efficientnet"])
@pytest.mark.parametrize("stages", [(1, 2, 3), (0, 1)])
def test_it_starts_as_timms_own_network_and_keeps_no_idle_layer(name, stages, tmp_path):
    source, image = timm.create_model(name, num_classes=3).eval(), torch.rand(2, 3, 64, 64)
    save_file(source.state_dict(), tmp_path / "model.safetensors")
    backbone = TIMMBackbone(name, out_indices=stages, init_cfg={"type": "msyolo.HubPretrained", "repo": str(tmp_path)})
    backbone.init_weights()
    maps, every = backbone.eval()(image), source.forward_intermediates(image, intermediates_only=True)
    torch.testing.assert_close(maps, tuple(every[-4:][stage] for stage in stages))
    assert [64 // each.shape[2] for each in maps] == [4 << stage for stage in stages]
    sum(each.sum() for each in maps).backward()
    assert all(each.grad is not None for each in backbone.parameters())


def test_once_trained_no_tool_needs_its_starting_weights(configs, scenes, tmp_path):
    start, config = tmp_path / "start", configs / CONFIG
    start.mkdir()
    save_file(timm.create_model("test_resnet").state_dict(), start / "model.safetensors")
    options = {"model.backbone.model_name": "test_resnet", "model.backbone.init_cfg.repo": str(start)}
    arguments = {"data": scenes, "imgsz": 64, "epochs": 1, "amp": False, "cfg_options": options}
    last = training.train(config, **arguments, work_dir=tmp_path / "a")
    shutil.rmtree(start)
    training.train(config, **arguments, work_dir=tmp_path / "a", resume=True)
    training.train(config, **arguments, work_dir=tmp_path / "b", weights=last)
    assert "mAP50" in testing.test(config, last, cfg_options=options)
    image, found = np.random.randint(256, size=(64, 64, 3), dtype=np.uint8), []
    for out in (tmp_path / "slim.pth", tmp_path / "model.onnx"):
        export(last, out)
        found.append(Detector.load(out)(image, score_thr=0).scores[0])
    assert found == pytest.approx([Detector.load(last)(image, score_thr=0).scores[0]] * 2, rel=0.02)


@pytest.mark.parametrize(
    "entry",
    [
        {"model_name": "hf-hub:someone/model"},
        {"model_name": "local-dir:folder"},
        {"pretrained_cfg": {"file": "weights"}},
        {"checkpoint_path": "weights"},
    ],
)
def test_a_checkpoint_cannot_send_timm_anywhere(entry, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(timm, "create_model", lambda *arguments, **_: calls.append(arguments))
    backbone = {"type": "msyolo.TIMMBackbone", "model_name": "test_resnet", **entry}
    model = {"type": "msyolo.YOLODetector", "backbone": backbone, "neck": None, "bbox_head": {}}
    meta = {"settings": {"model": model}, "dataset_meta": {"classes": ["ship"], "imgsz": 64}}
    torch.save({"meta": meta, "state_dict": {}}, tmp_path / "bad.pth")
    with pytest.raises(UserError, match=next(iter(entry))):
        load_model(tmp_path / "bad.pth")
    with pytest.raises((UserError, TypeError), match=next(iter(entry))):
        TIMMBackbone(**{"model_name": "test_resnet", **entry})
    assert not calls
