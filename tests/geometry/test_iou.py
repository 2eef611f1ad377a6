import math

import numpy as np
import pytest
import shapely
import torch

from msyolo.geometry import convex_intersection, iou, polygon_iou, rbox_iou, rbox_to_polygon


def random_rboxes(count, seed):
    return torch.tensor(np.random.default_rng(seed).uniform([0, 0, 2, 2, -4], [100, 100, 80, 40, 4], (count, 5)))


def oracle(a, b, mode="iou"):
    a, b = (shapely.convex_hull(shapely.multipoints(side.double().numpy())) for side in (a, b))
    shared = shapely.area(shapely.intersection(a[:, None], b))
    whole = shapely.area(a)[:, None] + (shapely.area(b) - shared if mode == "iou" else 0)
    return shared / np.where(whole > 0, whole, 1)


@pytest.mark.parametrize("mode", ["iou", "iof"])
@pytest.mark.parametrize(("dtype", "atol"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
def test_rboxes_agree_with_shapely(mode, dtype, atol):
    a, b = random_rboxes(50, 0), random_rboxes(50, 1)
    expected = oracle(rbox_to_polygon(a), rbox_to_polygon(b), mode)
    a, b = a.to(dtype), b.to(dtype)
    np.testing.assert_allclose(rbox_iou(a, b, mode=mode), expected, atol=atol)
    np.testing.assert_allclose(rbox_iou(a, b, aligned=True, mode=mode), expected.diagonal(), atol=atol)


@pytest.mark.parametrize("grid", [4, 1000])
def test_any_four_corners_count_as_their_convex_hull(grid):
    # The coarse grid is full of shared edges, repeated corners and polygons with no area.
    polygons = torch.tensor(np.random.default_rng(0).integers(0, grid, (90, 4, 2)))
    np.testing.assert_allclose(polygon_iou(polygons, polygons), oracle(polygons, polygons), atol=1e-5)


def test_a_box_against_itself():
    reported = torch.tensor([[0, 0, 180.6422271729, 136.3633728027, 0.9559648633]])
    boxes = torch.cat([reported, random_rboxes(2000, 0).float()])
    respelled = boxes[:, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, math.pi / 2])
    for other in (boxes, respelled, boxes * torch.tensor([1, 1, -1, 1, 1])):
        overlap = rbox_iou(boxes, other, aligned=True)
        assert overlap.min() > 1 - 1e-4 and overlap.max() <= 1


def test_boxes_that_slide_along_a_shared_edge():
    angles = torch.linspace(-math.pi, math.pi, 721)
    bars = torch.cat([torch.tensor([0.0, 0, 100, 20]).expand(721, 4), angles[:, None]], 1)
    for shift, expected in [(40, 60 / 140), (100, 0)]:
        moved = torch.cat([shift * torch.stack([angles.cos(), angles.sin()], 1), bars[:, 2:]], 1)
        np.testing.assert_allclose(rbox_iou(bars, moved, aligned=True), expected, atol=1e-5)


def test_a_vanishing_box_overlaps_nothing():
    tiny = torch.tensor([[903.34, 1034.4, 1.81e-7, 1e-7, -0.312], [850, 700, 1e-7, 1e-7, 0], [850, 700, 0, 0, 0]])
    large = torch.tensor([[848.87, 699.89, 468.54, 307.43, -1.4008]])
    np.testing.assert_allclose(rbox_iou(tiny, large), 0, atol=1e-12)
    np.testing.assert_allclose(rbox_iou(large, tiny), 0, atol=1e-12)


def test_coordinates_near_40000_change_nothing():
    # Eighths of a pixel survive the shift in float32, so the inputs are the same boxes.
    boxes = (random_rboxes(60, 0).float() * 8).round() / 8
    far = boxes + torch.tensor([40000, 40000, 0, 0, 0])
    assert torch.equal(rbox_iou(far, far), rbox_iou(boxes, boxes))
    polygons = (rbox_to_polygon(boxes) * 8).round() / 8
    assert torch.equal(polygon_iou(polygons + 40000, polygons + 40000), polygon_iou(polygons, polygons))


def test_a_bar_swept_through_180_degrees_never_jumps():
    angles = torch.deg2rad(torch.arange(0, 180.5, 0.5))
    bars = torch.cat([torch.tensor([0.0, 0, 100, 20]).expand(len(angles), 4), angles[:, None]], 1)
    expected = oracle(rbox_to_polygon(bars), rbox_to_polygon(bars[:1]))
    np.testing.assert_allclose(rbox_iou(bars, bars[:1]), expected, atol=1e-5)


def test_chunks_do_not_change_the_result(monkeypatch):
    a, b = random_rboxes(23, 0), random_rboxes(17, 1)
    whole = rbox_iou(a, b)
    monkeypatch.setattr(iou, "_HULL_TESTS_PER_CHUNK", 50)
    monkeypatch.setattr(iou, "_PAIRS_PER_CHUNK", 7)
    torch.testing.assert_close(rbox_iou(a, b), whole)


def test_the_primitive_takes_more_than_four_corners():
    angles = torch.arange(9, dtype=torch.float64) * 2 * math.pi / 9
    nonagons = (50 + 30 * torch.stack([angles.cos(), angles.sin()], 1)).expand(40, 9, 2)
    boxes = rbox_to_polygon(random_rboxes(40, 0))
    expected = shapely.area(shapely.intersection(shapely.polygons(nonagons.numpy()), shapely.polygons(boxes.numpy())))
    np.testing.assert_allclose(convex_intersection(nonagons, boxes), expected, atol=1e-9)
    np.testing.assert_allclose(convex_intersection(boxes, nonagons), expected, atol=1e-9)


def test_gradients_match_finite_differences():
    a = torch.tensor([[0, 0, 30, 10, 0], [1, 2, 5, 4, 0.3], [3, 1, 25, 14, 1]], dtype=torch.float64)
    b = torch.tensor([[4, 3, 31, 12, 0], [0, 0, 40, 30, -0.2]], dtype=torch.float64)
    assert torch.autograd.gradcheck(rbox_iou, (a.requires_grad_(), b.requires_grad_()))
    corners = [rbox_to_polygon(side).detach().requires_grad_() for side in (a, b)]
    assert torch.autograd.gradcheck(polygon_iou, corners)


@pytest.mark.parametrize("other", [[0, 0, 30, 10, 0.5], [0, 0, 0, 0, 0], [0, 0, 9, 0, 0], [500, 0, 30, 10, 0]])
def test_gradients_are_finite_for_equal_empty_and_distant_boxes(other):
    boxes = torch.tensor([[0, 0, 30, 10, 0.5], other], requires_grad=True)
    rbox_iou(boxes, boxes.flip(0), aligned=True).sum().backward()
    assert boxes.grad.isfinite().all()


def test_half_precision_does_not_overflow():
    boxes = torch.tensor([[0, 0, 900, 900, 0], [0, 0, 900, 450, 0]], dtype=torch.float16)
    assert rbox_iou(boxes, boxes).tolist() == [[1, 0.5], [0.5, 1]]


@pytest.mark.parametrize(("n", "m"), [(0, 0), (0, 3), (3, 0)])
def test_no_boxes(n, m):
    assert rbox_iou(torch.ones(n, 5), torch.ones(m, 5)).shape == (n, m)
    assert polygon_iou(torch.ones(n, 4, 2), torch.ones(m, 4, 2)).shape == (n, m)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="giou"):
        rbox_iou(torch.ones(1, 5), torch.ones(1, 5), mode="giou")
    with pytest.raises(ValueError, match="1 and 2"):
        rbox_iou(torch.ones(1, 5), torch.ones(2, 5), aligned=True)
