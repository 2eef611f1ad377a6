"""Whole runs, on four tiny images."""

import json
import shutil
from functools import partial

import pytest
import torch

from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import resuming, testing, training
from msyolo.engine.runner import Runner
from msyolo.errors import UserError
from msyolo.models import YOLOOBBHead

KEYS = {"mAP50", "mAP75", "mAP50_95", "mAP50_small", "mAP50_voc07", "mAP50_probiou", "precision", "recall", "f1"}


@pytest.fixture(scope="module")
def config(configs):
    return configs / "msyolo/msyolo11-n_dior-r.py"


@pytest.fixture(scope="module")
def train(config, scenes):
    return partial(training.train, config, data=scenes, imgsz=64, epochs=4, batch=2, amp=False)


@pytest.fixture(scope="module")
def checkpoint(train, tmp_path_factory):
    return train(work_dir=tmp_path_factory.mktemp("run"))


def test_a_run_leaves_a_plain_checkpoint_a_log_and_curves(checkpoint):
    meta = torch.load(checkpoint, weights_only=True)["meta"]
    assert meta["dataset_meta"]["classes"] == ("plane", "ship", "vehicle")
    assert meta["settings"]["model"]["bbox_head"]["num_classes"] == 3
    assert {path.name for path in checkpoint.parent.glob("[!.]*.*")} == {"last.pth", "config.py", "curves.png"}
    log = next(checkpoint.parent.glob("*/*.log")).read_text()
    assert "Recipe: short" in log and "Mosaic and flips are off from epoch 4" in log and " left" in log


def test_a_kill_during_a_write_resumes_to_the_same_result(train, checkpoint, tmp_path, monkeypatch):
    save = torch.save

    def dying(data, file):
        if data["meta"]["epoch"] == 3:
            raise KeyboardInterrupt
        save(data, file)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", dying)
        train(work_dir=tmp_path)
    (tmp_path / "last.pth.partial").write_bytes(b"half a file")
    assert read_checkpoint(tmp_path / "last.pth")["meta"]["epoch"] == 2
    resumed, unbroken = read_checkpoint(train(work_dir=tmp_path, resume=True)), read_checkpoint(checkpoint)
    for part in ("state_dict", "ema_state_dict"):
        torch.testing.assert_close(resumed[part], unbroken[part])
    assert resumed["param_schedulers"] == unbroken["param_schedulers"]
    assert len(resumed["message_hub"]["runtime_info"]["curves"]) == 4


def test_another_run_is_neither_overwritten_nor_resumed(train, checkpoint):
    before = {path: path.read_bytes() for path in checkpoint.parent.glob("*.*")}
    with pytest.raises(UserError, match="holds another run"):
        train(work_dir=checkpoint.parent)
    with pytest.raises(UserError, match="another batch size, dataset or input size"):
        train(work_dir=checkpoint.parent, resume=True, batch=4, imgsz=96)
    assert before == {path: path.read_bytes() for path in checkpoint.parent.glob("*.*")}


def test_a_loss_that_is_not_finite_names_the_images_and_keeps_the_checkpoint(train, tmp_path, monkeypatch):
    loss = YOLOOBBHead.loss

    def spoiled(*arguments):
        factor = torch.nan if (tmp_path / "last.pth").exists() else 1
        return {name: value * factor for name, value in loss(*arguments).items()}

    monkeypatch.setattr(YOLOOBBHead, "loss", spoiled)
    with pytest.raises(UserError, match=r"(?s)nan in epoch 2, step 1.*train000\d\.png"):
        train(work_dir=tmp_path)
    assert all(tensor.isfinite().all() for tensor in read_checkpoint(tmp_path / "last.pth")["state_dict"].values())


def test_a_head_of_the_wrong_size_stops_before_the_first_step(train, tmp_path):
    with pytest.raises(UserError, match="num_classes=5, but the data has 3"):
        train(work_dir=tmp_path, cfg_options={"model.bbox_head.num_classes": 5})
    assert not (tmp_path / "last.pth").exists()


def test_an_unknown_class_stops_before_anything_is_written(config, scenes, tmp_path):
    with pytest.raises(UserError, match=r"train0000\.txt:\d+: unknown class 'plane'.*airplane"):
        training.train(
            config, work_dir=tmp_path / "run", cfg_options={"train_dataloader.dataset.data_root": str(scenes)}
        )
    assert not (tmp_path / "run").exists()


def test_runs_that_start_within_one_second_keep_their_own_logs(tmp_path):
    def logger(name):
        runner = Runner.__new__(Runner)
        runner._experiment_name = "one second"
        return runner.build_logger(log_file=str(tmp_path / name))

    for name in "ab":
        logger(name).info(f"run {name}")
    assert [(tmp_path / name).read_text().count("run ") for name in "ab"] == [1, 1]


def test_the_papers_recipe_validates_on_a_val_split_in_bfloat16(train, scenes, tmp_path, capsys):
    shutil.copytree(scenes / "train", tmp_path / "data/train")
    shutil.copytree(scenes / "test", tmp_path / "data/val")
    options = {"recipe": "paper", "optim_wrapper.dtype": "bfloat16", "default_hooks.checkpoint.interval": 1}
    train(data=tmp_path / "data", epochs=1, work_dir=tmp_path / "run", cfg_options=options)
    printed = capsys.readouterr().out
    assert "Recipe: paper" in printed and "Validation  mAP50" in printed
    assert read_checkpoint(tmp_path / "run/epoch_1.pth")["optimizer"]["param_groups"][0]["nesterov"]


def test_testing_takes_size_classes_and_data_from_the_checkpoint(config, checkpoint, tmp_path, capsys):
    scores = testing.test(config, checkpoint, work_dir=tmp_path, show_dir=tmp_path / "pictures")
    assert "test split, 3 images at 64 px" in capsys.readouterr().out
    assert scores == json.loads((tmp_path / "metrics.json").read_text()) and scores.keys() >= KEYS
    names = sorted(path.name for path in (tmp_path / "predictions").iterdir())
    assert names == ["Task1_plane.txt", "Task1_ship.txt", "Task1_vehicle.txt"]
    assert len(list((tmp_path / "pictures").iterdir())) == 3


def test_a_datasets_classes_map_to_the_checkpoints_by_name(config, checkpoint, scenes, tmp_path):
    shutil.copytree(scenes / "test", tmp_path / "data")
    for path in (tmp_path / "data/labelTxt").iterdir():
        path.write_text("0 0 9 0 9 9 0 9 Vehicle 0")
    scores = testing.test(config, checkpoint, tmp_path / "data", split="all", work_dir=tmp_path / "out")
    assert {name: row["objects"] for name, row in scores["per_class"].items()} == {"plane": 0, "ship": 0, "vehicle": 3}
    with pytest.raises(UserError, match="--split all"):
        testing.test(config, checkpoint, tmp_path / "data")


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("model.backbone.wtconv.basis", "db4", "trained with model.backbone.wtconv.basis=haar, but the config has db4"),
        ("model.neck.mix_blocks", [], "trained with model.neck.mix_blocks"),
        ("model.bbox_head.type", "msyolo.YOLOHead", "trained with model.bbox_head.type=msyolo.YOLOOBBHead"),
        ("model.bbox_head.strides", [4, 8, 16], "trained with model.bbox_head.strides=its default"),
        ("model.data_preprocessor.bgr_to_rgb", False, "trained with model.data_preprocessor.bgr_to_rgb=True"),
        ("model.neck.type.deeper", 1, "cannot set model.neck.type.deeper"),
    ],
)
def test_a_config_for_another_model_is_refused(config, checkpoint, tmp_path, key, value, cause):
    with pytest.raises(UserError, match=cause):
        testing.test(config, checkpoint, work_dir=tmp_path, cfg_options={key: value})


def test_the_runs_own_config_tests_it_on_the_configured_split(checkpoint, tmp_path, capsys):
    options = {"test_dataloader.dataset.split": "train"}
    testing.test(checkpoint.parent / "config.py", checkpoint, work_dir=tmp_path, cfg_options=options)
    assert "train split, 4 images" in capsys.readouterr().out


def test_a_users_config_in_the_work_folder_is_not_overwritten(train, tmp_path):
    (tmp_path / "config.py").write_text("mine = 1")
    with pytest.raises(UserError, match="would overwrite"):
        train(work_dir=tmp_path)
    assert (tmp_path / "config.py").read_text() == "mine = 1"


def test_resuming_on_more_images_is_refused(train, checkpoint, scenes, tmp_path):
    shutil.copytree(checkpoint.parent, tmp_path / "run")
    for split in ("train", "test"):
        shutil.copytree(scenes / split, tmp_path / "data/train", dirs_exist_ok=True)
    with pytest.raises(UserError, match="had 2 steps, and now has 4"):
        train(data=tmp_path / "data", work_dir=tmp_path / "run", resume=True)
    assert (tmp_path / "run/config.py").read_text() == (checkpoint.parent / "config.py").read_text()


def test_fine_tuning_on_other_classes_keeps_all_but_the_class_layers(train, checkpoint, scenes, tmp_path, capsys):
    shutil.copytree(scenes / "train", tmp_path / "data/train")
    for path in (tmp_path / "data/train/labelTxt").iterdir():
        path.write_text("0 0 20 0 20 9 0 9 pier 0")
    options = {"load_from": str(checkpoint), "optim_wrapper.optimizer.lr": 0}
    tuned = train(data=tmp_path / "data", epochs=1, work_dir=tmp_path / "run", cfg_options=options)
    before, after = (read_checkpoint(path)["state_dict"] for path in (checkpoint, tuned))
    assert f"from {len(after) - 6} of the model's {len(after)} tensors" in capsys.readouterr().out
    torch.testing.assert_close(after["backbone.stem.conv.weight"], before["backbone.stem.conv.weight"])


def test_a_repeated_dataset_may_move_between_a_run_and_its_resume():
    def settings(root, size):
        inner = {"data_root": root, "cache_dir": root, "pipeline": [{"size": size}]}
        return resuming._run_settings({"train_dataloader": {"dataset": {"times": 2, "dataset": inner}}})

    assert settings("here", 64) == settings("there", 64) != settings("there", 96)
