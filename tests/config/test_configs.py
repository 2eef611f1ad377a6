from pathlib import Path

import mmrotate
import pytest
from mmengine import Config
from mmengine.hub import get_config
from mmengine.registry import DATASETS, MODELS, DefaultScope

from msyolo.config.data import point_at
from msyolo.config.editing import check_num_classes, load_config, output_size, set_epochs, set_input_size
from msyolo.config.recipes import apply_recipe
from msyolo.config.sizing import sizing
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.formats.parsers import dior, nwpu

CONFIGS = Path(__file__).parents[2] / "configs"
SHIPPED = sorted(path for path in CONFIGS.glob("[!_]*/**/*.py") if path.parent.name != "suites")


@pytest.fixture
def cfg(configs):
    return load_config(configs / "msyolo/msyolo11-n_dior-r.py")


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_config_builds_with_its_datasets_classes(path):
    cfg = load_config(path)
    classes = cfg.train_dataloader.dataset.metainfo.classes
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        model = MODELS.build(cfg.model)
    assert {each.num_classes for each in model.modules() if getattr(each, "num_classes", 0)} - {1} == {len(classes)} - {
        1
    }
    assert classes == {"dior-r": dior.CLASSES, "nwpu": nwpu.CLASSES}.get(path.stem.split("_")[-1], classes)
    assert sizing(cfg)["imgsz"] == output_size(cfg.train_dataloader)


@pytest.mark.parametrize(
    ("named", "epochs", "chosen", "optimizer"),
    [
        ("auto", 99, "short", "msyolo.Muon"),
        ("auto", 100, "paper", "SGD"),
        ("paper", 5, "paper", "SGD"),
        ("short", 300, "short", "msyolo.Muon"),
    ],
)
def test_recipe_choice(cfg, named, epochs, chosen, optimizer):
    cfg.recipe = named
    set_epochs(cfg, epochs)
    assert apply_recipe(cfg).startswith(f"Recipe: {chosen}")
    assert cfg.optim_wrapper.optimizer.type == optimizer


def test_a_recipe_keeps_what_the_user_changed(configs, tmp_path):
    base = str(configs / "msyolo/msyolo11-n_dior-r.py")
    (tmp_path / "mine.py").write_text(f"_base_ = {base!r}\noptim_wrapper = dict(optimizer=dict(lr=0.5))")
    cfg = load_config(tmp_path / "mine.py")
    set_epochs(cfg, 10)
    assert "with the config's own optim_wrapper." in apply_recipe(cfg)
    assert (cfg.optim_wrapper.optimizer.type, cfg.optim_wrapper.optimizer.lr) == ("SGD", 0.5)
    assert cfg.param_scheduler[0].hold == 0.3


@pytest.mark.parametrize(("epochs", "rate"), [(300, 0.5), (10, 0.02)])
def test_editing_one_recipe_leaves_the_other(cfg, epochs, rate):
    cfg.merge_from_dict({"recipes.paper.optim_wrapper.optimizer.lr": 0.5})
    set_epochs(cfg, epochs)
    assert "own" not in apply_recipe(cfg)
    assert cfg.optim_wrapper.optimizer.lr == rate


@pytest.mark.parametrize(("base", "width"), [("dota", 5), ("dota_qbox", 8), ("ssdd", 5)])
def test_data_keeps_a_stock_pipelines_box_type(scenes, base, width):
    cfg = Config.fromfile(Path(mmrotate.__file__).parent / f".mim/configs/_base_/datasets/{base}.py")
    cfg.model = {}
    point_at(cfg, read_dataset(scenes))
    with DefaultScope.overwrite_default_scope("mmrotate"):
        boxes = DATASETS.build(cfg.train_dataloader.dataset)[0]["data_samples"].gt_instances.bboxes
    assert boxes.tensor.shape[1] == width
    assert (boxes.convert_to("rbox").tensor[:, 4] * 2).sin().abs().max() > 0.1  # still rotated


@pytest.mark.parametrize(("epochs", "focus"), [(300, None), (30, 0.75)])
def test_only_the_short_recipe_changes_the_augmentation_and_a_steps_own_value_stays(cfg, epochs, focus):
    step = cfg.train_dataloader.dataset.pipeline[1]
    step.transpose = 0.0
    set_epochs(cfg, epochs)
    apply_recipe(cfg)
    assert (step.get("focus"), step.transpose) == (focus, 0)


def test_an_unknown_recipe_is_named(cfg):
    cfg.recipe = "fast"
    with pytest.raises(UserError, match=r"'fast'.*'paper', 'short'"):
        apply_recipe(cfg)


@pytest.mark.parametrize(("epochs", "warm_up", "milestones"), [(36, 500, [24, 33]), (3, 125, [2, 3]), (2, 84, [1, 2])])
def test_a_stock_schedule_and_size_are_rescaled(epochs, warm_up, milestones):
    cfg = get_config("mmrotate::rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py")
    set_epochs(cfg, epochs)
    set_input_size(cfg, 416)
    linear, steps = cfg.param_scheduler
    assert (linear.end, steps.end, steps.milestones) == (warm_up, epochs, milestones)
    assert sizing(cfg)["imgsz"] == 416
    assert cfg.train_dataloader.dataset.pipeline[3].scale == cfg.val_dataloader.dataset.pipeline[1].scale == (416, 416)


def test_a_short_run_finishes_its_cosine_and_its_warm_up():
    ramp = {"type": "LinearLR", "begin": 0, "end": 2}
    cosine = {"type": "CosineAnnealingLR", "begin": 18, "end": 36, "T_max": 18}
    cfg = Config({"train_cfg": {"max_epochs": 36}, "param_scheduler": [ramp, cosine]})
    set_epochs(cfg, 5)
    assert cfg.param_scheduler == [ramp, {**cosine, "begin": 3, "end": 5, "T_max": 2}]


def test_every_size_in_a_pipeline_keeps_its_proportion():
    steps = [{"type": "RandomResize", "scale": [(800, 400), (800, 600)]}, {"type": "mmdet.Pad", "size": (832, 832)}]
    cfg = Config({"train_dataloader": {"dataset": {"pipeline": steps}}})
    set_input_size(cfg, 400)
    resize, pad = cfg.train_dataloader.dataset.pipeline
    assert (resize.scale, pad.size) == ([(400, 200), (400, 300)], (416, 416))


def test_a_head_of_the_wrong_size_is_named(cfg):
    with pytest.raises(UserError, match="YOLOOBBHead has num_classes=20, but the data has 1: ship"):
        check_num_classes(cfg, ["ship"])


@pytest.mark.parametrize(
    ("text", "cause"), [("model = dict(\n", "line 1"), ("_base_ = 'gone.py'", "gone.py"), ("", "no model")]
)
def test_a_broken_config_is_one_error(tmp_path, text, cause):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(UserError, match=cause):
        load_config(tmp_path / "mine.py")
