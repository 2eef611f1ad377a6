"""The RepPoints kernels against shapely, brute force and finite differences."""

import numpy as np
import pytest
import shapely
import torch
from mmcv import ops

from msyolo.geometry import hull_giou, rbox_to_polygon
from msyolo.kernels import point_sets


def cases(kind, count=200):
    """Point sets (N, 18) and polygons (N, 8) in float32."""
    rboxes = torch.rand(count, 5) * torch.tensor([20, 20, 30, 10, 6]) + torch.tensor([0, 0, 2, 2, 0])
    points, polygons = torch.randn(count, 9, 2) * 6 + torch.rand(count, 1, 2) * 20, rbox_to_polygon(rboxes)
    if kind == "lattice":  # repeated, collinear and touching points, and concave, crossed and flat polygons
        points, polygons = torch.randint(4, (count, 9, 2)).float(), torch.randint(4, (count, 4, 2)).float()
    elif kind == "outline":
        points = torch.cat([polygons, (polygons + polygons.roll(1, 1)) / 2, polygons[:, :1] + 1e-6], 1)
    elif kind == "line":
        points = points[:, :1] + torch.rand(count, 9, 1) * points[:, 1:2]
    elif kind == "dot":
        points = points[:, :1].repeat(1, 9, 1)
    elif kind == "far":
        points, polygons = points + 40000, polygons + 40000
    return points.flatten(1), polygons.flatten(1)


every_kind = pytest.mark.parametrize("kind", ["random", "lattice", "outline", "line", "dot", "far"])


def hulls(flat):
    return shapely.convex_hull(shapely.multipoints(flat.double().unflatten(1, (-1, 2)).numpy()))


def ratio(a, b):
    return np.divide(a, b, out=np.zeros_like(a), where=b > 0)


def shared_and_union(a, b):
    shared = shapely.area(shapely.intersection(a, b))
    return shared, shapely.area(a) + shapely.area(b) - shared


@every_kind
def test_convex_iou_matches_shapely(kind, monkeypatch):
    monkeypatch.setattr(point_sets, "_SETS_PER_CHUNK", 64)
    points, polygons = cases(kind)
    expected = ratio(*shared_and_union(hulls(points)[:, None], hulls(polygons[:8])))
    np.testing.assert_allclose(ops.convex_iou(points, polygons[:8]), expected, atol=1e-4)


def test_an_object_that_nothing_overlaps_has_one_best_point_set():
    points = torch.rand(1, 18) + 8 * torch.arange(100.0)[:, None]
    ious = ops.convex_iou(points, torch.tensor([[42.0, 42, 44, 42, 44, 44, 42, 44]]))[:, 0]
    assert ious.max() < 1e-20 and (ious == ious.max()).nonzero().tolist() == [[5]]


@every_kind
def test_convex_giou_matches_shapely(kind):
    points, polygons = cases(kind)
    shared, union = shared_and_union(hulls(points), hulls(polygons))
    whole = shapely.area(hulls(torch.cat([points, polygons], 1)))
    giou, gradient = ops.convex_giou(points, polygons)
    np.testing.assert_allclose(giou, ratio(shared, union) - ratio(whole - union, whole), atol=1e-4)
    assert gradient.isfinite().all()


def test_convex_giou_returns_its_gradient():
    points, polygons = (x.double() for x in cases("random", 30))
    _, gradient = ops.convex_giou(points, polygons)
    steps = 1e-6 * torch.eye(18, dtype=torch.float64)
    rises = [ops.convex_giou(points + h, polygons)[0] - ops.convex_giou(points - h, polygons)[0] for h in steps]
    torch.testing.assert_close(gradient, torch.stack(rises, 1) / 2e-6, atol=1e-6, rtol=0)
    inputs = points.view(-1, 9, 2).requires_grad_(), polygons.view(-1, 4, 2).requires_grad_()
    assert torch.autograd.gradcheck(hull_giou, inputs, fast_mode=True)


@every_kind
def test_min_area_polygons_are_the_smallest_rectangles(kind):
    points = cases(kind)[0].double()
    rectangles = ops.min_area_polygons(points)
    # GEOS loses digits far from the origin.
    smallest = shapely.oriented_envelope(hulls(points - points[:, :2].repeat(1, 9)))
    np.testing.assert_allclose(shapely.area(hulls(rectangles)), shapely.area(smallest), atol=1e-4)
    assert shapely.covers(shapely.buffer(hulls(rectangles), 1e-4), hulls(points)).all()


def test_min_area_polygons_keep_the_corner_order_of_mmcv():
    corners = ops.min_area_polygons(cases("random")[0]).view(-1, 4, 2)
    along, across = corners[:, 0] - corners[:, 1], corners[:, 2] - corners[:, 1]
    assert (along >= 0).all() and (across[:, 0] <= 0).all() and (across[:, 1] >= 0).all()


@pytest.mark.parametrize("kind", ["random", "lattice", "far"])
def test_points_in_polygons_matches_shapely(kind):
    points, polygons = cases(kind)
    points, shapes = points[:, :2], hulls(polygons)
    expected = shapely.contains_xy(shapes, *points.T[..., None].numpy()) & (shapely.area(shapes) > 0)
    assert expected.any() and np.array_equal(ops.points_in_polygons(points, polygons), expected)


@pytest.mark.parametrize("chunk", [8, 100, 10000])
def test_chamfer_distance_matches_brute_force(chunk, monkeypatch):
    monkeypatch.setattr(point_sets, "_DISTANCES_PER_CHUNK", chunk)
    a, b = (torch.rand(3, count, 2, dtype=torch.float64, requires_grad=True) for count in (5, 7))
    distances = torch.cdist(a, b).square()
    (to_b, in_b), (to_a, in_a) = distances.min(2), distances.min(1)
    torch.testing.assert_close(ops.chamfer_distance(a, b), (to_b, to_a, in_b.int(), in_a.int()))
    assert torch.autograd.gradcheck(lambda *x: ops.chamfer_distance(*x)[:2], (a, b), fast_mode=True)


def test_empty_inputs():
    points, polygons = cases("random", 3)
    assert ops.convex_iou(points[:0], polygons).shape == (0, 3)
    assert ops.convex_iou(points, polygons[:0]).shape == (3, 0)
    assert [x.shape for x in ops.convex_giou(points[:0], polygons[:0])] == [(0,), (0, 18)]
    assert ops.min_area_polygons(points[:0]).shape == (0, 8)
    assert ops.points_in_polygons(points[:0, :2], polygons).shape == (0, 3)
    assert ops.points_in_polygons(points[:, :2], polygons[:0]).shape == (3, 0)
    assert ops.chamfer_distance(torch.zeros(0, 4, 2), torch.zeros(0, 5, 2))[1].shape == (0, 5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_computed_in_float32(dtype):
    # These areas overflow float16.
    points, polygons = ((30 * x).to(dtype) for x in cases("random"))
    for operator in ops.convex_iou, lambda *x: ops.convex_giou(*x)[0], lambda x, _: ops.min_area_polygons(x):
        with torch.autocast("cpu", dtype):
            actual = operator(points, polygons)
        torch.testing.assert_close(actual, operator(points.float(), polygons.float()).to(dtype))
