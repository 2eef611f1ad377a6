from pathlib import Path

import numpy as np
import pytest

from msyolo.formats import Sample, read_dataset
from msyolo.structures import ModelInfo
from msyolo.tiling.rule import Tiling


def sample(side, *widths):
    """A square image with an object, 700 px long, of each width."""
    polygons = np.array([[0, 0, 700, 0, 700, width, 0, width] for width in widths], np.float32).reshape(-1, 4, 2)
    return Sample("a", Path("a.png"), side, side, polygons, np.zeros(len(widths), int), np.zeros(len(widths), bool))


@pytest.mark.parametrize(
    ("side", "width", "size", "tiled"),
    [
        (800, 4, 256, False),
        (1024, 4, 64, False),
        (1500, 4, 1024, False),
        (1200, 45, 320, False),
        (1200, 12, 320, True),
        (4000, 40, 1024, True),
        (4000, 600, 640, False),
    ],
)
def test_only_large_images_whose_objects_would_vanish_are_scenes(side, width, size, tiled):
    assert Tiling.for_training([sample(side, width)], size).is_whole(side, side) != tiled


@pytest.mark.parametrize(("widths", "whole"), [((600,), True), ((20,), False), ((), False)])
def test_a_few_large_images_among_small_ones_stay_whole_only_if_their_objects_are_large(widths, whole):
    tiling = Tiling.for_training([*(sample(800, *[30] * 9) for _ in range(3)), sample(4000, *widths)], 640)
    assert (tiling.side, tiling.is_whole(1200, 900), tiling.is_whole(4000, 10)) == (800, True, whole)
    assert not tiling.is_whole(4001, 10)


@pytest.mark.parametrize(("name", "size", "whole"), [("nwpu_vhr10", 256, True), ("dota", 416, False)])
def test_the_rule_on_real_data(shared_data, name, size, whole):
    samples = read_dataset(shared_data / name).samples
    tiling = Tiling.for_training(samples, size)
    assert {tiling.is_whole(each.width, each.height) for each in samples} == {whole}


@pytest.mark.parametrize("seed", range(30))
def test_a_model_cuts_every_training_image_as_its_training_did(seed):
    rng = np.random.default_rng(seed)
    samples = [
        sample(int(side), rng.choice([8, 400])) for side in rng.choice([300, 800, 1300, 5000], rng.integers(1, 9))
    ]
    trained = Tiling.for_training(samples, 640, rng.choice([None, None, 0, 512]))
    whole = [each.width for each in samples if trained.is_whole(each.width, each.height)]
    info = ModelInfo(("a",), 640, trained.side, not whole, max(whole, default=0))
    for each in samples:
        np.testing.assert_array_equal(Tiling.of(info).windows(each.width, 9), trained.windows(each.width, 9))
