import json
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from msyolo.errors import UserError
from msyolo.formats import Sample, read_dataset, read_image
from msyolo.tiling.cutting import CUT, cut_scene
from msyolo.tiling.tileset import has_foreign_tiles, scored_scenes, tile_side
from msyolo.tiling.writing import write_tileset


def sample(side, *hboxes, difficult=False):
    polygons = np.array(hboxes, np.float32).reshape(-1, 4)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    count = len(polygons)
    return Sample("a", Path("a.png"), side, side, polygons, np.zeros(count, int), np.full(count, difficult))


@pytest.fixture
def source(tmp_path):
    """Noise scenes in train and val, and one with no labels in test."""
    for split, shape in {"train": (100, 150), "val": (40, 100), "test": (64, 70)}.items():
        (tmp_path / "in" / split / "images").mkdir(parents=True)
        pixels = np.random.randint(0, 256, (*shape, 3), np.uint8)
        (tmp_path / "in" / split / f"images/{split} 港.v1.png").write_bytes(cv2.imencode(".png", pixels)[1])
        if split != "test":
            (tmp_path / "in" / split / "labelTxt").mkdir()
            labels = "4 4 20 4 20 12 4 12 ship 0\n52 20 82 20 82 30 52 30 pier 1"
            (tmp_path / "in" / split / f"labelTxt/{split} 港.v1.txt").write_text(labels)
    return read_dataset(tmp_path / "in")


def test_badly_cut_objects_are_difficult_and_slivers_go():
    scene = sample(175, [0, 0, 20, 10], [60, 0, 110, 10], [80, 20, 120, 30], [98, 40, 140, 50])
    first = cut_scene(scene, 100, 25)[0]
    assert first.name == "a__100__0___0" and first.difficulties.tolist() == [0, 0, CUT]
    assert first.polygons.max(1)[:, 0] == pytest.approx([20, 100, 100])
    assert cut_scene(sample(175, [0, 0, 20, 10], difficult=True), 100, 25)[0].difficulties.tolist() == [1]


def test_every_tile_keeps_its_part_of_an_object_far_longer_than_a_tile():
    tiles = cut_scene(sample(1500, [0, 0, 1500, 20]), 100, 25)
    assert all(len(tile.labels) == (tile.window[1] == 0) for tile in tiles)


def test_tiles_hold_their_scenes_pixels_and_labels_at_each_scale(source, tmp_path):
    counts = write_tileset(source, tmp_path / "out", 64, 16, [0.5, 1, 1.0])
    assert counts == {"train": (1, 8), "val": (1, 3), "test": (1, 3)}
    tiles = read_dataset(tmp_path / "out")
    assert tile_side(tiles) == 64 and list(tiles.unlabelled) == ["test"] and not has_foreign_tiles(tiles, "val")
    assert [each.sample.name for each in scored_scenes(tiles, "test")] == ["test 港.v1"]
    [scene], [whole] = scored_scenes(tiles, "val", [0]), source.splits["val"]
    for field in ("name", "width", "height", "polygons", "labels", "difficult"):
        assert np.array_equal(getattr(scene.sample, field), getattr(whole, field))
    for tile, place in scene.tiles.items():
        x1, y1, x2, y2 = place.window
        part = read_image(whole.image)[y1:y2, x1:x2]
        expected = cv2.resize(part, None, fx=place.scale, fy=place.scale, interpolation=cv2.INTER_AREA)
        assert (tile.width, tile.height) == (64, 64)
        assert np.array_equal(read_image(tile.image)[: expected.shape[0], : expected.shape[1]], expected)
        if place.scale == 0.5:
            assert np.array_equal(tile.polygons, whole.polygons / 2) and tile.difficult.tolist() == [False, True]


def test_a_changed_folder_of_tiles_is_not_scored_as_if_it_were_whole(source, tmp_path):
    write_tileset(source, tmp_path / "out", 64)
    tile = sorted((tmp_path / "out/test/images").iterdir())[0]
    stray = tile.rename(tile.with_name("stray.png"))
    with pytest.raises(UserError, match=r"stray\.png is no tile"):
        scored_scenes(read_dataset(tmp_path / "out"), "test")
    stray.unlink()
    with pytest.raises(UserError, match="lacks the tile test 港"):
        scored_scenes(read_dataset(tmp_path / "out"), "test")
    with pytest.raises(UserError, match="already cut"):
        write_tileset(read_dataset(tmp_path / "out"), tmp_path / "again")
    (tmp_path / "out/tiles.json").write_text("{")
    with pytest.raises(UserError, match="damaged"):
        scored_scenes(read_dataset(tmp_path / "out"), "val")
    (tmp_path / "out/tiles.json").unlink()
    assert has_foreign_tiles(read_dataset(tmp_path / "out"), "val")


@pytest.mark.parametrize("split", ["val", "test", "trainval", "all"])
def test_whole_images_are_never_taken_for_another_tools_tiles(source, split):
    assert not has_foreign_tiles(source, split)


def test_the_manifest_is_parsed_once(source, tmp_path, monkeypatch):
    write_tileset(source, tmp_path / "out", 64)
    monkeypatch.setattr(json, "loads", Mock(wraps=json.loads))
    tiles = read_dataset(tmp_path / "out")
    for _ in range(2):
        assert (tile_side(tiles), len(scored_scenes(tiles, "val"))) == (64, 1)
    assert json.loads.call_count == 1


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("out", {"size": 10**6}, "from 32 to 8192"),
        ("out", {"overlap": 1000}, "three quarters"),
        ("out", {"overlap": -1}, "three quarters"),
        ("out", {"scales": [1, float("nan")]}, "Scales must"),
        ("in/tiles", {}, "lies in the dataset"),
        (".", {}, "not an empty folder"),
    ],
)
def test_bad_arguments_write_nothing(source, tmp_path, out, options, message):
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match=message):
        write_tileset(source, tmp_path / out, **options)
    assert set(tmp_path.rglob("*")) == before


def test_a_damaged_scene_leaves_no_half_dataset(source, tmp_path):
    image = source.splits["val"][0].image
    image.write_bytes(image.read_bytes()[:500])
    with pytest.raises(UserError, match="val 港"):
        write_tileset(source, tmp_path / "out", 64)
    assert not any((tmp_path / "out").iterdir())


def test_a_scrap_in_a_tiles_first_pixel_does_not_make_the_tiles_unreadable(folder):
    label = "45.3 33.3 49.4 33.3 49.4 37.4 45.3 37.4 ship"  # of which the tile at (48, 36) sees 1.4 x 1.4 px
    root = folder({"in/train/images/1.png": None, "in/train/labelTxt/1.txt": label})
    write_tileset(read_dataset(root / "in"), root / "out", 64, 16)
    counts = {tile.name: len(tile.labels) for tile in read_dataset(root / "out").samples}
    assert (counts["1__64__0___0"], counts["1__64__48___36"]) == (1, 0)


@pytest.mark.parametrize("numbers", [range(11), [0, 2, 3]])
def test_numbered_classes_keep_their_numbers_under_the_classes_of_their_tiles(folder, numbers):
    text = "".join(f"{number} .5 .5 .1 .1\n" for number in numbers)
    root = folder({"in/images/train/1.png": None, "in/labels/train/1.txt": text})
    write_tileset(read_dataset(root / "in"), root / "out", 256)
    data = read_dataset(root / "in", read_dataset(root / "out").classes)
    assert [int(data.classes[label]) for label in data.samples[0].labels] == list(numbers)


def test_an_unlabelled_scene_does_not_replace_a_labelled_one_of_its_name(folder):
    files = {"in/val/images/1.png": None, "in/test/images/1.png": None, "in/val/labelTxt/1.txt": "4 4 9 4 9 9 4 9 ship"}
    root = folder(files)
    write_tileset(read_dataset(root / "in"), root / "out", 128)
    scenes = [scene.sample for split in ("val", "test") for scene in scored_scenes(read_dataset(root / "out"), split)]
    assert [(scene.name, len(scene.labels)) for scene in scenes] == [("val_1", 1), ("1", 0)]


def test_tiles_are_not_written_among_images_that_lie_outside_the_datasets_folder(folder):
    root = folder({"far/a.png": None, "far/a.txt": "0 .5 .5 .1 .1", "set/data.yaml": "train: ../far"})
    with pytest.raises(UserError, match="lies in the dataset"):
        write_tileset(read_dataset(root / "set"), root / "far/tiles")


def test_a_trapezoid_of_a_numbered_class_does_not_make_the_tiles_unreadable(folder):
    root = folder({"in/images/train/1.png": None, "in/labels/train/1.txt": "3 .05 .1 .25 .1 .285 .3 .05 .3"})
    write_tileset(read_dataset(root / "in"), root / "out", 256)
    (tile,) = read_dataset(root / "out").samples
    assert tile.polygons.tolist() == [[[10, 10], [50, 10], [57, 30], [10, 30]]]
