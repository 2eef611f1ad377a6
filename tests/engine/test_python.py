"""`msyolo.train` and `msyolo.test`, and what docs/training.md says of validation."""

import importlib.util
import json

import pytest
from mmengine.device import get_device, utils
from PIL import Image

import msyolo
from msyolo.benchmark.synthetic import write_scenes
from msyolo.checkpoint.file import read_checkpoint
from msyolo.config.reading import find_config
from msyolo.engine.entry import on_device
from msyolo.errors import UserError

HAS_TENSORBOARD = bool(importlib.util.find_spec("tensorboard"))
BEST = """
default_hooks = dict(checkpoint=dict(save_best="msyolo/mAP50_95", rule="greater"))
train_cfg = dict(val_interval=1)
custom_hooks = [dict(type="EarlyStoppingHook", monitor="msyolo/mAP50_95", rule="greater", patience=2, min_delta=2)]
"""
TENSORBOARD = """
visualizer = dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend"), dict(type="TensorboardVisBackend")])
"""


@pytest.fixture(scope="module")
def last(tiny, tmp_path_factory):
    """No score can gain 2, so the run stops after its third epoch."""
    home = tmp_path_factory.mktemp("python")
    write_scenes(home / "data", {"train": 2, "val": 2, "test": 1}, 64)
    (home / "mine.py").write_text(f"_base_ = {str(tiny)!r}{BEST}{TENSORBOARD * HAS_TENSORBOARD}")
    return msyolo.train(home / "mine.py", data=home / "data", imgsz=64, epochs=9, work_dir=home / "run", device="cpu")


def test_a_run_stops_early_and_draws_its_validation(last):
    stored = read_checkpoint(last)
    curves = stored["message_hub"]["runtime_info"]["curves"]
    assert stored["meta"]["epoch"] == 3 and {"val/mAP50", "val/mAP50_95"} <= curves[0].keys()
    assert Image.open(last.with_name("curves.png")).width == 300 * (sum("loss" in key for key in curves[0]) + 1)


def test_the_best_checkpoint_scores_as_it_did_in_validation(last, tiny, tmp_path):
    (best,) = last.parent.glob("best_msyolo_mAP50_95_epoch_*.pth")
    lines = map(json.loads, next(last.parent.glob("*/vis_data/scalars.json")).read_text().splitlines())
    logged = [line["msyolo/mAP50_95"] for line in lines if "msyolo/mAP50_95" in line]
    assert msyolo.test(tiny, best, split="val", work_dir=tmp_path)["mAP50_95"] == pytest.approx(max(logged))


@pytest.mark.skipif(not HAS_TENSORBOARD, reason="needs tensorboard")
def test_tensorboard_gets_the_losses_and_scores(last):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(next(last.parent.glob("*/vis_data")))).Reload()
    assert len(events.Scalars("msyolo/mAP50")) == 3 and events.Scalars("loss")


def test_an_augmented_test_has_a_folder_of_its_own(last, tiny, run_tool, capsys):
    run_tool("test", tiny, last, "--tta", "--device", "cpu")
    assert "eight flipped" in capsys.readouterr().out and list(last.parent.glob("data-test-tta*/metrics.json"))


def test_bare_names_are_the_shipped_configs(configs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in configs.glob("*/*.py"):
        if path.parent.name not in ("_base_", "suites"):
            assert find_config(path.stem) == find_config(path.name) == path
    with pytest.raises(UserError, match="such as msyolo11-n_ssdd"):
        msyolo.train("msyolo11n_ssdd")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epochs": 0}, "epochs must be a whole number from 1"),
        ({"imgsz": "640"}, "imgsz must be"),
        ({"launcher": "torch"}, "launcher must be"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"device": "cpu:0", "launcher": "pytorch"}, "Every process would take"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(UserError, match=message):
        msyolo.train("msyolo11-n_ssdd", **keywords)


def test_the_named_device_wins_over_mmengines_choice_for_one_call(monkeypatch):
    monkeypatch.setattr(utils, "DEVICE", "cuda")
    with on_device("cpu"):
        assert get_device() == "cpu"
    assert get_device() == "cuda"


def test_the_last_checkpoint_knows_the_last_validation(last, tmp_path):
    again = msyolo.train(last.parents[1] / "mine.py", last.parents[1] / "data", 64, 1, work_dir=tmp_path, device="cpu")
    stored = read_checkpoint(again)
    assert stored["meta"]["epoch"] == 1
    assert stored["message_hub"]["runtime_info"]["best_ckpt"] == str(next(tmp_path.glob("best_*.pth")))
