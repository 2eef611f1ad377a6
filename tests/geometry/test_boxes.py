import itertools
import math

import numpy as np
import pytest
import shapely
import torch

from msyolo.geometry import (
    hbox_to_polygon,
    order_corners,
    polygon_area,
    polygon_to_hbox,
    polygon_to_rbox,
    rbox_to_polygon,
)


def quadrilaterals():
    """Convex, concave and crossed ones; those on a coarse grid have repeated and collinear corners too."""
    rng = np.random.default_rng(0)
    return torch.tensor(np.concatenate([rng.uniform(0, 100, (200, 4, 2)), rng.integers(0, 4, (200, 4, 2))]))


def test_the_worked_numbers_of_the_convention():
    upright, turned = rbox_to_polygon(torch.tensor([[10, 20, 10, 5, 0], [10, 20, 10, 5, 0.6435]]))
    assert polygon_to_hbox(upright).tolist() == [5, 17.5, 15, 22.5]
    assert torch.equal(hbox_to_polygon(polygon_to_hbox(upright)), upright)
    np.testing.assert_allclose(turned, [[7.5, 15], [15.5, 21], [12.5, 25], [4.5, 19]], atol=1e-4)


def test_a_bar_swept_through_180_degrees_never_jumps():
    angles = torch.deg2rad(torch.arange(-90, 90.25, 0.25))
    bars = torch.cat([torch.tensor([300.0, 200, 100, 20]).expand(len(angles), 4), angles[:, None]], 1)
    found = polygon_to_rbox(rbox_to_polygon(bars))
    np.testing.assert_allclose(found[:, :4], bars[:, :4], atol=1e-3)
    np.testing.assert_allclose((found[:, 4] - angles).sin(), 0, atol=1e-5)
    assert ((found[:, 4] >= -math.pi / 2) & (found[:, 4] < math.pi / 2)).all()


def test_the_rectangle_is_the_smallest_that_holds_the_corners():
    polygons = quadrilaterals()
    rboxes = polygon_to_rbox(polygons)
    points = shapely.multipoints(polygons.numpy())
    np.testing.assert_allclose(rboxes[:, 2] * rboxes[:, 3], shapely.area(shapely.oriented_envelope(points)), atol=1e-6)
    grown = rbox_to_polygon(rboxes + torch.tensor([0, 0, 1e-6, 1e-6, 0]))
    assert shapely.covers(shapely.polygons(grown.numpy()), points).all()
    assert (rboxes[:, 2] >= rboxes[:, 3]).all()
    assert ((rboxes[:, 4] >= -math.pi / 2) & (rboxes[:, 4] < math.pi / 2)).all()


@pytest.mark.parametrize("function", [order_corners, polygon_to_rbox])
def test_the_order_of_corners_does_not_matter(function):
    polygons = quadrilaterals().float()
    for order in itertools.permutations(range(4)):
        assert torch.equal(function(polygons[:, list(order)]), function(polygons))


def test_a_bow_tie_is_ordered_clockwise_from_the_top_left():
    bow_tie = torch.tensor([[[9, 5], [1, 2], [1, 5], [9, 2]]])
    assert order_corners(bow_tie).tolist() == [[[1, 2], [9, 2], [9, 5], [1, 5]]]


def test_area_is_that_of_the_convex_hull():
    polygons = quadrilaterals()
    hulls = shapely.convex_hull(shapely.multipoints(polygons.numpy()))
    np.testing.assert_allclose(polygon_area(polygons), shapely.area(hulls), atol=1e-9)


def test_no_boxes():
    none = torch.zeros(0, 4, 2)
    assert rbox_to_polygon(polygon_to_rbox(none)).shape == (0, 4, 2)
    assert hbox_to_polygon(polygon_to_hbox(none)).shape == (0, 4, 2)
    assert polygon_area(order_corners(none)).shape == (0,)
