import shutil

import pytest
import torch

from msyolo.checkpoint.building import build_model
from msyolo.config.editing import load_config, set_num_classes
from msyolo.engine import training
from msyolo.engine.finetuning import starting_weights
from msyolo.engine.plan import plan_training


def model_for(path, classes):
    cfg = load_config(path)
    set_num_classes(cfg, len(classes))
    model = build_model(cfg)
    for name, weight in model.named_parameters():
        if "head" in name and weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.05)
    return cfg, model


def yolo(model, maps):
    return model.bbox_head.anchors(maps).logits[0]


def retina(model, maps):
    return model.bbox_head(maps)[0][0].permute(0, 2, 3, 1).reshape(-1, model.bbox_head.num_classes)


def two_stage(model, maps):
    head = model.roi_head.bbox_head
    return head(maps[0][..., :7, :7])[0]


@pytest.mark.parametrize("new", [("Storage-Tank", "boat", "plane", "car"), ("storage tank", "boat", "plane")])
@pytest.mark.parametrize(
    ("name", "logits"),
    [
        ("baselines/yolo11-n-obb", yolo),
        ("baselines/retinanet-o-r50", retina),
        ("hybrids/msyolo11-n-faster-rcnn-o", two_stage),
    ],
)
@torch.no_grad()
def test_each_class_keeps_its_own_logits(configs, name, logits, new):
    old = "plane", "ship", "storage tank"
    (_, before), (cfg, after) = (model_for(configs / f"{name}_dior-r.py", classes) for classes in (old, new))
    stored = {"state_dict": before.state_dict(), "meta": {"dataset_meta": {"classes": old}}}
    weights, notes = starting_weights(cfg, after.state_dict(), new, stored, "old.pth")
    after.load_state_dict(weights)
    image = torch.rand(1, 3, 64, 64)
    theirs, ours = (logits(model, model.extract_feat(image)) for model in (before, after))
    torch.testing.assert_close(ours[:, [0, 2]], theirs[:, [2, 0]])
    assert not torch.allclose(ours[:, 1], theirs[:, 1], rtol=1e-2)
    if logits is two_stage:
        torch.testing.assert_close(ours[:, -1], theirs[:, -1])  # the background
    assert f"Classes carried over: {new[0]}, plane. New classes: boat" in notes[1] and "dropped: ship" in notes[1]


@pytest.mark.parametrize("how", [{"weights": "msyolo11-n_ssdd"}, {"cfg_options": {"load_from": "msyolo11-n_ssdd"}}])
@pytest.mark.parametrize(("name", "recipe"), [("Ship", "finetune"), ("car", "transfer")])
def test_the_classes_that_weights_know_choose_the_recipe(configs, folder, how, name, recipe):
    data = folder({"train/a.png": None, "train/a.txt": f"0 0 20 0 20 9 0 9 {name} 0"})
    cfg, notes, _ = plan_training(configs / "msyolo/msyolo11-n_dior-r.py", data, **how)
    assert notes[0].startswith(f"Recipe: {recipe}") and cfg.optim_wrapper == cfg.recipes[recipe].optim_wrapper


def test_any_other_config_fine_tunes_at_a_tenth_of_its_rate_once(configs, scenes, tmp_path):
    config, weights = configs / "baselines/faster-rcnn-o-r50_dior-r.py", {"weights": tmp_path / "stock.pth"}
    torch.save({"state_dict": {}, "meta": {"CLASSES": ("ship", "plane")}}, weights["weights"])

    def rate(config, **arguments):
        cfg = plan_training(config, scenes, **arguments).cfg
        cfg.dump(tmp_path / "config.py")
        return pytest.approx(cfg.optim_wrapper.optimizer.lr)

    assert rate(config) == rate(config, cfg_options={"recipe": "paper"}, **weights).expected == 0.005
    assert rate(config, cfg_options={"optim_wrapper.optimizer.lr": 0.3}, **weights) == 0.3
    assert rate(config, weights="msyolo11-n_ssdd") == 0.005  # its head has all to learn
    assert rate(config, **weights) == 0.0005 and rate(tmp_path / "config.py") == 0.0005


def test_the_log_says_what_was_not_loaded_and_the_run_resumes_without_the_weights(tiny, scenes, tmp_path, capsys):
    arguments = {"data": scenes, "imgsz": 64, "epochs": 1, "amp": False}
    first = shutil.copy(training.train(tiny, **arguments, work_dir=tmp_path / "a"), tmp_path / "first.pth")
    arguments |= {"work_dir": tmp_path / "b", "cfg_options": {"model.neck.kernel_size": 1}}
    training.train(tiny, **arguments, weights=first)
    assert "Not loaded, so starting anew: neck.convs.0.conv." in capsys.readouterr().out
    first.unlink()
    training.train(tiny, **arguments, resume=True)
    assert "Recipe: finetune" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("baselines/yolo11-n-obb", "msyolo/msyolo11-n"),
        ("baselines/yolo11-n-obb", "hybrids/msyolo11-n-rtmdet-r"),
        ("baselines/yolov8-n-obb", "hybrids/hwanet-n-faster-rcnn-o"),
        ("hybrids/msyolo11-n-rtmdet-r", "baselines/yolo11-n-obb"),
    ],
)
def test_weights_fill_every_layer_that_two_models_share(configs, source, target):
    (_, before), (cfg, after) = (model_for(configs / f"{name}_dior-r.py", ["ship"]) for name in (source, target))
    stored = {"state_dict": before.state_dict(), "meta": {"dataset_meta": {"classes": ["ship"]}}}
    after.load_state_dict(starting_weights(cfg, after.state_dict(), ["ship"], stored, "old.pth")[0])
    necks = [each.neck[0] if isinstance(each.neck, torch.nn.Sequential) else each.neck for each in (before, after)]
    for old, new in [(before.backbone.stages[0], after.backbone.stages[0]), (necks[0].p5, necks[1].p5)]:
        torch.testing.assert_close(new.state_dict(), old.state_dict())
    assert torch.equal(*(neck.p3.enter.conv.weight for neck in necks))
