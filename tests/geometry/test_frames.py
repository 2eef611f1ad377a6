import math

import pytest
import torch

from msyolo.geometry import (
    distances_to_rbox,
    polygon_to_hbox,
    rbox_to_distances,
    rbox_to_polygon,
    scale_rboxes,
    to_polygons,
)


def random_rboxes():
    return torch.rand(50, 5) * torch.tensor([100, 100, 60, 30, 2 * math.pi]) + torch.tensor([0, 0, 1, 1, -math.pi])


def test_the_first_corner_is_on_the_left_and_top_sides():
    boxes = random_rboxes()
    distances = rbox_to_distances(rbox_to_polygon(boxes)[:, 0], boxes)
    torch.testing.assert_close(distances, torch.cat([torch.zeros(50, 2), boxes[:, 2:4]], 1), atol=1e-4, rtol=0)


def test_distances_give_the_box_back():
    boxes, points = random_rboxes(), torch.rand(50, 2) * 100
    restored = distances_to_rbox(points, rbox_to_distances(points, boxes), boxes[:, 4])
    torch.testing.assert_close(restored, boxes, atol=1e-4, rtol=0)


@pytest.mark.parametrize("factors", [(2.0, 2.0), (1.5, 0.5)])
def test_scaling_keeps_the_long_axis_and_the_area(factors):
    boxes = random_rboxes()
    scaled = scale_rboxes(boxes, factors)
    ends = [rbox_to_polygon(each)[:, 1:3].mean(1) for each in (boxes, scaled)]
    torch.testing.assert_close(ends[0] * torch.tensor(factors), ends[1], atol=1e-3, rtol=0)
    torch.testing.assert_close(scaled[:, 2:4].prod(1), boxes[:, 2:4].prod(1) * math.prod(factors))


@pytest.mark.parametrize("box", [[1.0, 2, 5, 4], [3.0, 3, 4, 2, 0], [1.0, 2, 5, 2, 5, 4, 1, 4]])
def test_every_box_type_gives_the_same_polygon(box):
    assert polygon_to_hbox(to_polygons(torch.tensor([box]))).tolist() == [[1, 2, 5, 4]]
