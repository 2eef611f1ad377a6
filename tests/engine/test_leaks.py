"""No image that a model was trained on is scored."""

import shutil
from functools import partial

import pytest

from msyolo.benchmark.synthetic import write_scenes
from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import testing, training
from msyolo.engine.plan import plan_training
from msyolo.errors import UserError
from msyolo.export.writing import export
from msyolo.formats import read_dataset
from msyolo.tiling.writing import write_tileset


@pytest.fixture(scope="module")
def train(tiny):
    return partial(training.train, tiny, imgsz=64, epochs=1, batch=4, amp=False)


@pytest.fixture
def scored(tiny, tmp_path):
    def scored(checkpoint, data, **arguments):
        options = {"model.test_cfg.score_thr": 0, "model.test_cfg.nms_pre": 3}
        testing.test(tiny, checkpoint, data, work_dir=tmp_path / "out", cfg_options=options, **arguments)
        files = (tmp_path / "out/predictions").iterdir()
        return sorted({line.split()[0] for file in files for line in file.read_text().splitlines()})

    return scored


@pytest.fixture(scope="module")
def unsplit(train, tmp_path_factory):
    """Ten images with no split, and a model trained on all but the fifth and the tenth."""
    root = tmp_path_factory.mktemp("unsplit")
    write_scenes(root, {"a": 10}, 64)
    return root / "a", train(root / "a", work_dir=root / "run")


def files(root, name):
    return root / f"images/{name}.png", root / f"labelTxt/{name}.txt"


def copy(root, name, other_root, other_name):
    for source, target in zip(files(root, name), files(other_root, other_name), strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


@pytest.mark.parametrize("change", ["nothing", "removed", "renamed", "added", "copied"])
def test_whatever_happens_to_an_unsplit_folder(unsplit, scenes, scored, tmp_path, change):
    root = shutil.copytree(unsplit[0], tmp_path / "data")
    if change in ("renamed", "copied"):
        copy(root, "a0000", root, "z" if change == "renamed" else "0")
    if change in ("removed", "renamed"):
        for file in files(root, "a0000"):
            file.unlink()
    if change == "added":
        copy(scenes / "test", "test0000", root, "0")
    assert scored(unsplit[1], root) == ["0"] * (change == "added") + ["a0004", "a0009"]


def test_what_was_trained_on_follows_the_weights(unsplit, train, scenes, scored, tmp_path):
    export(train(scenes, work_dir=tmp_path / "run", weights=unsplit[1]), tmp_path / "shared.pth")
    root = shutil.copytree(scenes, tmp_path / "data")
    copy(unsplit[0], "a0001", root / "test", "first")
    copy(scenes / "train", "train0001", root / "test", "second")
    assert scored(tmp_path / "shared.pth", root) == ["test0000", "test0001", "test0002"]


def test_training_images_are_scored_only_when_asked_for_by_name(unsplit, scored, tmp_path, capsys):
    copy(unsplit[0], "a0001", tmp_path / "data/test", "b")
    with pytest.raises(UserError, match="was trained on every image of the test split"):
        scored(unsplit[1], tmp_path / "data")
    assert len(scored(unsplit[1], unsplit[0], split="all")) == 10
    assert "trained on 8 of these images" in capsys.readouterr().out


def test_a_scene_is_known_in_its_tiles_and_the_reverse(train, scenes, scored, tmp_path):
    mixed = shutil.copytree(scenes, tmp_path / "mixed")
    copy(scenes / "train", "train0002", mixed / "test", "seen")
    for name, root in (("tiles", scenes), ("mixed tiles", mixed)):
        write_tileset(read_dataset(root), tmp_path / name, 64)
    expected = ["test0000", "test0001", "test0002"]
    assert scored(train(tmp_path / "tiles", work_dir=tmp_path / "a"), mixed) == expected
    assert scored(train(scenes, work_dir=tmp_path / "b"), tmp_path / "mixed tiles") == expected


def test_a_copy_of_a_test_image_is_not_trained_on_and_the_test_split_stays_whole(
    train, scenes, scored, tmp_path, capsys
):
    root = shutil.copytree(scenes, tmp_path / "data")
    copy(root / "test", "test0001", root / "train", "twin")
    checkpoint = train(root, work_dir=tmp_path / "run")
    assert "copies of val or test images (1): twin.png" in capsys.readouterr().out
    assert read_checkpoint(checkpoint)["meta"]["iter"] == 1 and len(scored(checkpoint, root)) == 3


def test_ssdd_trains_without_the_twelve_copies_of_ten_test_images(tiny, shared_data):
    images = plan_training(tiny, shared_data / "ssdd").images
    assert (len(images.samples), len(images.copies), len(images.dataset.splits["test"])) == (916, 12, 232)


@pytest.mark.parametrize(("split", "validated"), [("train", True), ("trainval", False), ("all", False)])
def test_training_images_give_no_validation_score(train, scenes, tmp_path, capsys, split, validated):
    shutil.copytree(scenes / "train", tmp_path / "data/train")
    shutil.copytree(scenes / "test", tmp_path / "data/val")
    train(tmp_path / "data", work_dir=tmp_path / "run", cfg_options={"train_dataloader.dataset.split": split})
    assert ("Validation  mAP50" in capsys.readouterr().out) == validated


@pytest.mark.parametrize("images", [1, 5])
def test_a_hold_out_with_no_object_is_refused_before_training(unsplit, train, tmp_path, images):
    for number in range(images):
        copy(unsplit[0], f"a000{number}", tmp_path / "data", number)
    if images == 5:
        files(tmp_path / "data", 4)[1].write_text("")
    with pytest.raises(UserError, match=r"no object to score.*split=all"):
        train(tmp_path / "data", work_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert train(tmp_path / "data", work_dir=tmp_path / "run", cfg_options={"train_dataloader.dataset.split": "all"})


@pytest.mark.parametrize("change", ["images", "labels"])
def test_resuming_on_other_data_of_the_same_size_is_refused(unsplit, train, scenes, tmp_path, change):
    root, run = shutil.copytree(unsplit[0], tmp_path / "moved"), shutil.copytree(unsplit[1].parent, tmp_path / "run")
    assert train(root, work_dir=run, resume=True)
    kind = change == "labels"
    shutil.copy(files(scenes / "test", "test0000")[kind], files(root, "a0000")[kind])
    with pytest.raises(UserError, match="other images or labels"):
        train(root, work_dir=run, resume=True)
    assert (run / "last.pth").read_bytes() == unsplit[1].read_bytes()
