"""What --data, --imgsz and --epochs make of MMRotate's own configs."""

from importlib.resources import files

import numpy as np
import pytest
from mmcv.transforms import Compose
from mmengine import Config
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image

from msyolo.checkpoint.building import config_info, fit_config
from msyolo.checkpoint.file import plain, recorded
from msyolo.checkpoint.matching import check_settings
from msyolo.config.editing import kind, load_config, nested, output_size
from msyolo.engine.plan import plan_training
from msyolo.errors import UserError
from msyolo.imagery.scaling import network_input

ZOO = files("mmrotate") / ".mim/configs"
H2RBOX = ZOO / "h2rbox/h2rbox-le90_r50_fpn_adamw-1x_dota.py"
RTMDET = ZOO / "rotated_rtmdet/rotated_rtmdet_l-100e-aug-dota.py"
STOP = {"type": "EarlyStoppingHook", "monitor": "msyolo/mAP50"}


@pytest.fixture
def wide(folder):
    """Images of 200 x 100, with three of DOTA's classes and one other."""
    names = ("baseball-diamond", "cow", "ship", "storage_tank")
    labels = "".join(f"10 10 50 10 50 30 10 30 {name} 0\n" for name in names)
    root = folder({f"{each}/labelTxt/{each}0.txt": labels for each in ("train", "test")})
    for grey, each in enumerate(("train", "test")):
        (root / each / "images").mkdir()
        Image.new("L", (200, 100), grey).save(root / each / f"images/{each}0.png")
    return root


def settings(cfg, key):
    return [node[key] for node in nested([cfg.model, cfg.train_dataloader, cfg.get("custom_hooks")]) if key in node]


def first_sample(cfg, pipeline=None):
    with DefaultScope.overwrite_default_scope("mmrotate"):
        dataset = DATASETS.build(cfg.train_dataloader.dataset)
        dataset.pipeline = Compose(pipeline) if pipeline else dataset.pipeline
        return dataset[0]


def test_h2rbox_crops_what_its_batches_hold(wide):
    cfg = plan_training(H2RBOX, wide, 192).cfg
    assert cfg.model.crop_size == first_sample(cfg)["inputs"].shape[1:] == (192, 192)
    # Its checkpoint then opens with the stock config.
    stock = fit_config(load_config(H2RBOX), {"meta": {"CLASSES": cfg.test_dataloader.dataset.metainfo.classes}})
    check_settings(plain(cfg.model), stock.model, "last.pth")


@pytest.mark.parametrize(
    "config",
    [
        H2RBOX,
        RTMDET,
        ZOO / "oriented_reppoints/oriented-reppoints-qbox_r50_fpn_1x_dota.py",
        "baselines/fcosr-r50_dior-r.py",
        "baselines/gghl-d53_dior-r.py",
        "hybrids/hwanet-n-roi-transformer_dior-r.py",
        "hwanet/hwanet-n_nwpu.py",
    ],
)
def test_crops_change_only_the_size_that_a_model_trains_on(config, configs, wide):
    whole, cut = (plan_training(configs / config, wide, 192, crop=crop).cfg for crop in (None, 64))
    assert cut.test_dataloader == whole.test_dataloader and output_size(cut.train_dataloader) == 192
    assert cut.model.get("crop_size", (64, 64)) == (64, 64)
    for pipeline in (None, *settings(cut, "switch_pipeline")):
        samples = [first_sample(cut, pipeline) for _ in range(8)]
        assert {sample["inputs"].shape[1:] for sample in samples} == {(64, 64)}
        boxes = max((sample["data_samples"].gt_instances.bboxes for sample in samples), key=len)
        assert len(boxes) and type(boxes) is type(first_sample(whole)["data_samples"].gt_instances.bboxes)


def test_a_crop_larger_than_the_input_is_refused(wide):
    with pytest.raises(UserError, match="--crop 256 is larger than the input of 192 px"):
        plan_training(H2RBOX, wide, 192, crop=256)


def test_indices_follow_their_classes(wide, tmp_path):
    assert settings(plan_training(H2RBOX, wide).cfg, "square_classes") == [[3]]  # of storage-tank and roundabout
    assert settings(plan_training(RTMDET, wide).cfg, "rect_obj_labels") == [[3], [3]]
    cfg = plan_training(ZOO / "h2rbox_v2/h2rbox_v2-le90_r50_fpn-1x_dota.py", wide).cfg
    cfg.dump(tmp_path / "config.py")
    for each in (cfg, plan_training(tmp_path / "config.py", wide).cfg):
        assert settings(each, "rotation_agnostic_classes") == [[0, 3]]
        assert settings(each, "agnostic_resize_classes") == [[0]]


def test_a_later_pipeline_reads_the_same_tiles_at_the_same_size(wide):
    cfg = plan_training(RTMDET, wide, 64, epochs=10, tile=64).cfg
    (hook,) = (hook for hook in cfg.custom_hooks if kind(hook) == "PipelineSwitchHook")
    assert hook.switch_epoch == 9
    assert first_sample(cfg)["inputs"].shape == (3, 64, 64)
    switched = first_sample(cfg, hook.switch_pipeline)
    assert switched["inputs"].shape == (3, 64, 64) and switched["data_samples"].ori_shape == (64, 64)


@pytest.mark.parametrize("keep_ratio", [True, False])
def test_a_fixed_shape_scales_and_is_predicted_as_it_is_tested(wide, keep_ratio):
    options = {"test_dataloader.dataset.pipeline.1.keep_ratio": keep_ratio}
    cfg = plan_training(ZOO / "h2rbox_v2/h2rbox_v2-le90_r50_fpn-6x_hrsc.py", wide, 96, cfg_options=options).cfg
    assert first_sample(cfg)["inputs"].shape == (3, 96, 96)
    pixels = np.random.randint(256, size=(100, 200, 3), dtype=np.uint8)
    expected = Compose(cfg.test_dataloader.dataset.pipeline[1:2])({"img": pixels.copy()})["img"]
    np.testing.assert_array_equal(network_input(pixels, config_info(cfg))[0], expected)


@pytest.mark.parametrize("meta", [{"CLASSES": ("ship", "plane")}, {"dataset_meta": {"CLASSES": ("ship", "plane")}}])
def test_an_older_checkpoint_keeps_the_order_of_its_classes(meta):
    assert recorded(meta)["classes"] == ("ship", "plane")


def test_a_checkpoint_that_names_no_class_has_those_of_its_config():
    assert config_info(load_config(H2RBOX)).classes[:2] == ("plane", "baseball-diamond")


@pytest.mark.parametrize(
    ("name", "epochs"), [("msyolo/msyolo11-n", 3), ("msyolo/msyolo11-n", 300), ("baselines/rtmdet-r-tiny", 36)]
)
def test_a_new_hook_joins_those_of_the_recipe(configs, scenes, tmp_path, name, epochs):
    def hooks(own=None, **options):
        base = configs / f"{name}_dior-r.py"
        (tmp_path / "own.py").write_text(f"_base_ = {str(base)!r}\n" + ("" if own is None else f"custom_hooks = {own}"))
        cfg = plan_training(Config.fromfile(tmp_path / "own.py"), scenes, epochs=epochs, cfg_options=options).cfg
        return plain(cfg.custom_hooks)

    usual = hooks()
    assert kind(usual[0]) == "EMAHook"
    assert hooks([STOP]) == hooks(custom_hooks=[STOP]) == hooks([*usual, STOP]) == [*usual, STOP]
    assert hooks([]) == []
