import numpy as np
import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset, read_image


def count(samples):
    return len(samples), sum(len(sample.labels) for sample in samples)


def test_ssdd(shared_data):
    data = read_dataset(shared_data / "ssdd")
    assert (data.format, data.classes, data.notes) == ("ssdd", ("ship",), [])
    assert (count(data.split("train")), count(data.split("test"))) == ((928, 2041), (232, 546))
    first = data.split("test")[0]
    assert first.polygons.tolist() == [[[215, 48], [261, 45], [268, 143], [223, 147]]]
    assert read_image(first.image).shape == (first.height, first.width, 3) == (323, 416, 3)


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
    with pytest.raises(UserError, match=r"ms2\.tif: .*grey or RGB"):
        read_image(shared_data / "geotiff/ms2.tif")
