"""Ground that is unlabelled or held out is never trained on, and ground that was trained on is never scored."""

import json

import numpy as np
import pytest
import shapely

from msyolo.benchmark.selection import Selection
from msyolo.checkpoint.file import read_checkpoint, recorded
from msyolo.datasets import FolderDataset
from msyolo.datasets.selection import TrainingSet, scenes_to_score
from msyolo.engine import testing, training
from msyolo.engine.plan import plan_training
from msyolo.evaluation.reading import read_results
from msyolo.formats import read_dataset, read_image
from msyolo.formats.check.checks import check
from msyolo.tiling.writing import write_tileset
from msyolo.viz.contact_sheet import write_contact_sheet

LEFTS = range(60, 160, 20)


@pytest.fixture
def root(gis, tmp_path):
    """Five ships on labelled ground. Red marks the pixels that training must not see: the fifth's, and unlabelled."""
    pixels = np.zeros((96, 256, 3), np.uint8)
    pixels[..., 0] = 255
    pixels[:64, 50:135] = 0, 255, 0
    gis.scene(tmp_path / "data/a.tif", pixels)
    label(gis, tmp_path / "data", LEFTS, [(50, 0), (200, 0), (180, 64), (50, 64)])
    return tmp_path / "data"


def label(gis, root, lefts, area):
    gis.layer(root / "a.geojson", gis.boxes(*((x, 20, x + 10, 40) for x in lefts)), class_=["ship"] * len(lefts))
    gis.layer(root / "area.gpkg", [area])


@pytest.mark.parametrize("tile", [0, 48, 128])
def test_training_sees_no_other_pixel(root, tile):
    pipeline = [{"type": "msyolo.LoadSample", "size": 64}, {"type": "msyolo.MosaicAffine", "size": 64}]
    data = FolderDataset(root, tile=tile, pipeline=pipeline)
    seen = np.stack([data[index]["img"] for index in range(len(data))])
    assert seen[..., 1].max() > 200 and (seen[..., 2] <= seen[..., 0]).all()


def test_tiles_on_disk_keep_the_parts_apart(root, tmp_path):
    data = read_dataset(root)
    write_tileset(data, tmp_path / "tiles", 96)
    tiles = read_dataset(tmp_path / "tiles")
    assert not any(read_image(each.image)[..., 2].max() == 255 for each in tiles.splits["train"])
    for trained, scored in ((data, tiles), (tiles, data)):
        marks = TrainingSet.of(trained, 64).learned()["trained_on"]
        ((scene,), notes) = scenes_to_score(scored, "test", None, marks)
        assert not notes and scene.sample.area.equals(data.splits["test"][0].area)


def test_only_detections_on_the_scored_ground_count(root, tmp_path):
    rows = [f"a 0.{9 - i} {x} 20 {x + 10} 20 {x + 10} 40 {x} 40\n" for i, x in enumerate([220, 60, 140])]
    (tmp_path / "Task1_ship.txt").write_text("".join(rows))
    data, problems = check(root)
    scores = read_results(data, tmp_path)[0].scores
    assert (scores["mAP50"], scores["per_class"]["ship"]["detections"]) == (1, 1)
    assert not problems and write_contact_sheet(data, problems, tmp_path / "sheet.png")
    assert Selection(data, "train", None, None).seen_in_training(None) == 0


@pytest.mark.parametrize(("lefts", "cut"), [([*LEFTS, 160, 180, 200, 220], 195), ([0, 12, 24, 36, 48, *LEFTS], 135)])
def test_more_labels_and_fine_tuning_leave_untrained_ground_to_score(root, gis, tiny, tmp_path, lefts, cut):
    settings = {"imgsz": 64, "epochs": 1, "batch": 2, "amp": False, "tile": 64}
    first = training.train(tiny, root, work_dir=tmp_path / "first", **settings)
    label(gis, root, lefts, gis.boxes((0, 0, 256, 64))[0])
    second = training.train(tiny, root, work_dir=tmp_path / "second", weights=first, **settings)
    marks = recorded(read_checkpoint(second)["meta"])["trained_on"]
    ((scene,), _) = scenes_to_score(read_dataset(root), "test", None, marks)
    assert (scene.sample.area ^ shapely.box(cut, 0, 256, 64)).area < 1
    options = {"model.test_cfg.score_thr": 0, "model.test_cfg.nms_pre": 20}
    scores = testing.test(tiny, second, root, work_dir=tmp_path / "out", cfg_options=options)
    corners = np.loadtxt(tmp_path / "out/predictions/Task1_ship.txt", usecols=range(2, 10), ndmin=2)
    assert corners[:, ::2].mean(1).min() > cut - 0.1
    assert scores["per_class"]["ship"]["objects"] == sum(x > cut for x in lefts)


def test_upright_heads_take_the_bbox_of_a_coco_file(folder, configs, tiny, tmp_path):
    item = {"category_id": 1, "bbox": [10, 10, 60, 60], "segmentation": [[10, 20, 20, 10, 70, 60, 60, 70]]}
    images = [{"id": i, "file_name": f"{i}.png"} for i in range(5)]
    content = {"images": images, "annotations": [item | {"image_id": i} for i in range(5)]}
    files = {"data/set.json": json.dumps(content | {"categories": [{"id": 1, "name": "ship"}]})}
    root = folder(files | {"data/4.png": None, "Task1_ship.txt": "4 .9 10 10 70 10 70 70 10 70"}) / "data"
    for i in range(4):
        (root / f"{i}.png").write_bytes((root / "4.png").read_bytes() + bytes(i + 1))
    for config, area in ((configs / "baselines/yolov8-n_nwpu.py", 3600), (tiny, 1000)):
        upright = plan_training(config, root).cfg.train_dataloader.dataset.upright
        (instance,) = FolderDataset(root, upright=upright).get_data_info(0)["instances"]
        assert shapely.Polygon(np.reshape(instance["bbox"], (4, 2))).area == pytest.approx(area, abs=1)
    assert read_results(read_dataset(root), tmp_path)[0].scores["mAP50_95"] == 1
