from pathlib import Path

import numpy as np
import pytest

from msyolo.engine.tiling import TOO_MANY, share_lost
from msyolo.formats import Sample, read_dataset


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
    assert (share_lost([sample(side, width)], size, size) > TOO_MANY) == tiled


def test_large_images_with_no_labels_are_scenes():
    assert share_lost([sample(4000), sample(800)], 640, 640) == 0.5


@pytest.mark.parametrize(("name", "size", "tiled"), [("nwpu_vhr10", 256, False), ("dota", 416, True)])
def test_the_rule_on_real_data(shared_data, name, size, tiled):
    assert (share_lost(read_dataset(shared_data / name).samples, size, size) > TOO_MANY) == tiled
