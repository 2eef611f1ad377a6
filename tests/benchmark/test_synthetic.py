import itertools

import numpy as np
import torch
from shapely import Polygon

from msyolo.benchmark.synthetic import draw_scene
from msyolo.geometry import polygon_to_rbox


def test_scenes_hold_small_separate_objects_of_three_classes_at_all_angles():
    rng = np.random.default_rng(0)
    scenes = [draw_scene(rng, 96)[1] for _ in range(30)]
    names, polygons = zip(*itertools.chain(*scenes), strict=True)
    rboxes = polygon_to_rbox(torch.tensor(np.array(polygons)))
    assert set(names) == {"plane", "ship", "vehicle"}
    assert (rboxes[:, 2] * rboxes[:, 3]).max() < 32 * 32
    assert np.histogram(rboxes[:, 4], 6, (-np.pi / 2, np.pi / 2))[0].min() >= 10
    pairs = (pair for objects in scenes for pair in itertools.combinations(objects, 2))
    assert not any(Polygon(a).intersects(Polygon(b)) for (_, a), (_, b) in pairs)
