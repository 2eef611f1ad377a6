import json

import numpy as np
import pytest
from shapely import MultiPoint, Polygon

from msyolo.errors import UserError
from msyolo.formats import quick_check, read_dataset, read_image
from msyolo.formats.check.checks import check


def count(samples):
    return len(samples), sum(len(sample.labels) for sample in samples)


def test_ssdd(shared_data):
    data = read_dataset(shared_data / "ssdd")
    assert (data.format, data.classes, data.notes) == ("ssdd", ("ship",), [])
    assert (count(data.split("train")), count(data.split("test"))) == ((928, 2041), (232, 546))
    first = data.split("test")[0]
    assert first.polygons.tolist() == [[[215, 48], [261, 45], [268, 143], [223, 147]]]
    assert read_image(first.image).shape == (first.height, first.width, 3) == (323, 416, 3)


def test_ssdd_has_ten_leaks_and_no_error(shared_data):
    data, problems = check(shared_data / "ssdd")
    leaks = problems.warnings_by_kind()["Leak: test images identical to train images"]
    assert [int(leak.file.stem) for leak in leaks] == [1, 11, 229, 389, 501, 631, 639, 641, 739, 1121]
    assert not problems.errors
    assert all("Training leaves out" in leak.message for leak in leaks) and quick_check(data) == []


def test_nwpu_polygons(shared_data):
    path = shared_data / "nwpu_vhr10_polygons.json"
    data = read_dataset(path)
    assert (data.format, len(data.classes), count(data.split("all"))) == ("coco", 10, (650, 3921))
    assert [sample.name for sample in data.split("test")] == [f"{i:03}" for i in range(5, 651, 5)]
    boxes = [box for sample in sorted(data.samples, key=lambda sample: sample.name) for box in sample.polygons]
    items = sorted(json.loads(path.read_text())["annotations"], key=lambda item: item["image_id"])
    points = [MultiPoint(np.concatenate(item["segmentation"]).reshape(-1, 2)) for item in items[::10]]
    expected = [each.minimum_rotated_rectangle.area for each in points]
    np.testing.assert_allclose([Polygon(box).area for box in boxes[::10]], expected, rtol=1e-3)


def test_nwpu(shared_data):
    data = read_dataset(shared_data / "nwpu_vhr10")
    assert count(data.split("all")) == (650, 3896)
    assert [sample.name for sample in data.split("test")] == [f"{i:03}" for i in range(5, 651, 5)]


def test_dota(shared_data):
    samples = read_dataset(shared_data / "dota").split("all")
    assert count(samples) == (2, 600)
    assert sum(sample.difficult.sum() for sample in samples) == 6


def test_dior(shared_data):
    data = read_dataset(shared_data / "dior_r")
    (sample,) = data.split("train")
    assert len(data.classes) == 20
    assert [data.classes[label] for label in sample.labels] == ["golffield"]
    with pytest.raises(UserError, match="--split all"):
        data.split(data.default_test_split)


def test_geotiffs(shared_data):
    pixels = read_image(shared_data / "geotiff/pan2.tif")
    assert (pixels.min(), pixels.max()) == (0, 255)
    assert len(np.unique(pixels)) > 200
    assert read_image(shared_data / "geotiff/ms2.tif").shape == (300, 300, 3)
