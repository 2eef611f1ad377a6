"""Training and testing on whole scenes."""

import zipfile

import cv2
import numpy as np
import pytest
import torch
from mmdet.models import BaseDetector
from mmengine.registry import MODELS
from mmengine.structures import InstanceData

from msyolo.checkpoint.file import read_checkpoint
from msyolo.datasets import FolderDataset, LoadSample
from msyolo.engine import testing, training
from msyolo.engine.plan import plan_training
from msyolo.errors import UserError
from msyolo.formats import read_dataset, read_image
from msyolo.tiling.writing import write_tileset

# One is longer than a 64 px tile, and several lie on seams.
SHIPS = [(40, 10, 70, 20), (90, 30, 120, 40), (300, 8, 450, 20), (700, 30, 712, 44), (1060, 12, 1095, 24)]
STOCK_CONFIG = """
default_scope = "mmrotate"
model = dict(type="BrightSpots", _scope_="mmengine", data_preprocessor=dict(type="mmdet.DetDataPreprocessor"))
test_dataloader = dict(
    batch_size=3,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="DOTADataset", pipeline=[
        dict(type="mmdet.LoadImageFromFile"),
        dict(type="mmdet.Resize", scale=(64, 64), keep_ratio=True),
        dict(type="mmdet.PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")),
    ]),
)
"""


@MODELS.register_module(force=True)
class BrightSpots(BaseDetector):
    """Finds the white rectangles."""

    extract_feat = loss = _forward = None

    def predict(self, inputs, samples):
        for image, sample in zip(inputs, samples, strict=True):
            x, y, w, h, _ = cv2.connectedComponentsWithStats((image[0] > 200).byte().cpu().numpy())[2][1:].T
            boxes = torch.tensor(np.stack([x, y, x + w, y + h], 1) / np.tile(sample.scale_factor, 2))
            labels = torch.zeros(len(boxes), dtype=torch.long)
            sample.pred_instances = InstanceData(bboxes=boxes, scores=torch.ones(len(boxes)), labels=labels)
        return samples


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A long scene and a small image in each split. The test split has no labels."""
    root = tmp_path_factory.mktemp("whole")
    for split in ("train", "val", "test"):
        for name, shape, ships in (("long", (50, 1600), SHIPS), ("small", (30, 40), [(4, 4, 24, 14)])):
            image = np.random.default_rng(list(split.encode())).integers(0, 60, (*shape, 3), np.uint8)
            for x1, y1, x2, y2 in ships:
                image[y1:y2, x1:x2] = 255
            (root / split / "images").mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(root / split / f"images/{split}-{name}.png"), image)
            if split != "test":
                (root / split / "labelTxt").mkdir(exist_ok=True)
                lines = (f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2} ship 0\n" for x1, y1, x2, y2 in ships)
                (root / split / f"labelTxt/{split}-{name}.txt").write_text("".join(lines))
    return root


@pytest.fixture
def run(tmp_path):
    """Test a stock config and checkpoint, neither of which knows of tiles."""
    (tmp_path / "stock.py").write_text(STOCK_CONFIG)

    def run(folder, learned=None, **arguments):
        meta = {"dataset_meta": {"classes": ("ship",), **(learned or {})}}
        torch.save({"state_dict": {}, "meta": meta}, tmp_path / "stock.pth")
        return testing.test(
            tmp_path / "stock.py", tmp_path / "stock.pth", folder, work_dir=tmp_path / "out", **arguments
        )

    return run


def assert_perfect(scores, objects=6):
    row = scores["per_class"]["ship"]
    assert (row["objects"], row["detections"], row["AP75"]) == (objects, objects, 1)


def test_validation_scores_whole_scenes_after_merging(run, data, tmp_path, capsys):
    assert_perfect(run(data, show_dir=tmp_path / "pictures"))
    printed = capsys.readouterr().out
    assert "val split, 2 images" in printed and "64 px tiles" in printed
    assert len(list((tmp_path / "pictures").iterdir())) == 2
    lines = (tmp_path / "out/predictions/Task1_ship.txt").read_text().splitlines()
    assert {line.split()[0] for line in lines} == {"val-long", "val-small"}


def test_a_folder_of_tiles_is_scored_as_its_scenes(run, data, tmp_path):
    write_tileset(read_dataset(data), tmp_path / "tiles", 128, scales=[1, 2])
    assert_perfect(run(tmp_path / "tiles", imgsz=128))


def test_tiles_keep_the_side_that_the_model_learned_and_indices_mean_scenes(run, data, capsys):
    options = {"test_dataloader.dataset.indices": [0]}
    assert_perfect(run(data, {"tiled": True, "image_side": 128}, cfg_options=options), objects=5)
    assert "128 px tiles" in capsys.readouterr().out


def test_shrinking_a_scene_on_request_is_announced(run, data, capsys):
    scores = run(data, cfg_options={"test_dataloader.dataset.tile": 0})
    assert scores["mAP75"] < 0.5 and "Images of up to 1600 px are shrunk to 64 px" in capsys.readouterr().out


def test_an_unlabelled_split_gets_a_zip_to_submit(run, data, tmp_path):
    assert run(data, split="test") is None
    with zipfile.ZipFile(tmp_path / "out/submission.zip") as archive:
        assert archive.namelist() == ["Task1_ship.txt"]
        rows = [line.split() for line in archive.read("Task1_ship.txt").decode().splitlines()]
    corners = [np.array(row[2:], float).reshape(4, 2) for row in rows if row[0] == "test-long"]
    assert sorted((*each.min(0), *each.max(0)) for each in corners) == SHIPS
    assert not (tmp_path / "out/metrics.json").exists()


@pytest.mark.parametrize("cached", [False, True])
def test_a_tile_holds_its_windows_pixels_in_any_order(data, tmp_path, cached):
    tiles = FolderDataset(str(data), tile=64, cache_dir=str(tmp_path) if cached else None, pipeline=[LoadSample(64, 1)])
    for index in np.random.permutation(len(tiles)).tolist():
        tile = tiles[index]
        x1, y1, x2, y2 = tile["crop"].window
        assert tile["img"].shape == (64, 64, 3)
        assert np.array_equal(tile["img"][: y2 - y1, : x2 - x1], read_image(tile["img_path"])[y1:y2, x1:x2])
        for left, top, right, bottom in tile["gt_bboxes"].convert_to("hbox").tensor.round().int().tolist():
            assert (tile["img"][top:bottom, left:right] == 255).all()
    assert len(list(tmp_path.glob("*.npy"))) == 2 * cached
    with pytest.raises(UserError, match=r"Only msyolo\.LoadSample"):
        FolderDataset(str(data), tile=64, pipeline=[])


def test_training_tiles_by_itself_and_records_the_tiles_side(configs, data, tmp_path, capsys):
    config = configs / "baselines/yolo11-n-obb_dior-r.py"
    meta = read_checkpoint(training.train(config, data, 64, 1, 12, work_dir=tmp_path))["meta"]
    assert (meta["iter"], meta["dataset_meta"]["image_side"], meta["dataset_meta"]["tiled"]) == (3, 64, True)
    printed = capsys.readouterr().out
    assert "Images are read as 64 px tiles" in printed and "Validation  mAP50" in printed
    assert not list(tmp_path.rglob("*.npy"))


def test_ordinary_images_are_scaled_even_with_the_config_of_a_run_on_scenes(configs, data, scenes, tmp_path):
    cfg, _, images = plan_training(configs / "baselines/faster-rcnn-o-r50_dior-r.py", data, 64, tile=128)
    assert (images.tiling.side, images.tiling.whole_up_to) == (128, 0)
    cfg.dump(tmp_path / "config.py")
    assert "tile" not in plan_training(tmp_path / "config.py", scenes, 32)[0].train_dataloader.dataset


def test_pointing_at_data_keeps_a_repeat(configs, scenes, tmp_path):
    cfg, *_ = plan_training(configs / "baselines/yolo11-n-obb_dior-r.py", scenes)
    cfg.train_dataloader.dataset = {"type": "RepeatDataset", "times": 3, "dataset": cfg.train_dataloader.dataset}
    cfg.train_dataloader.dataset.dataset.data_root = "elsewhere"
    cfg.dump(tmp_path / "config.py")
    repeat = plan_training(tmp_path / "config.py", scenes)[0].train_dataloader.dataset
    assert (repeat.times, repeat.dataset.data_root) == (3, str(scenes))
