import numpy as np
import pytest
import shapely
import torch

from msyolo.geometry import iou, nms, rbox_iou, rbox_to_polygon, rotated_nms
from msyolo.geometry.nms import voted
from msyolo.geometry.rectangles import rectangle_intersection


def candidates(count, extent, seed=0):
    rng = np.random.default_rng(seed)
    rboxes = rng.uniform([0, 0, 30, 15, -2], [extent, extent, 60, 30, 2], (count, 5))
    # Two decimals make many scores equal.
    scores = rng.random(count).round(2)
    return torch.tensor(rboxes).float(), torch.tensor(scores), torch.tensor(rng.integers(0, 3, count))


def greedy(rboxes, scores, threshold, labels):
    polygons = shapely.polygons(rbox_to_polygon(rboxes.double()).numpy())
    kept = []
    for i in np.argsort(-scores.numpy(), kind="stable").tolist():
        rivals = polygons[kept if labels is None else [k for k in kept if labels[k] == labels[i]]]
        shared = shapely.area(shapely.intersection(rivals, polygons[i]))
        if not (shared / (shapely.area(rivals) + polygons[i].area - shared) > threshold).any():
            kept.append(i)
    return kept


@pytest.fixture
def clipped_pairs(monkeypatch):
    """The number of pairs in each call of the polygon clipper."""
    counts, clip = [], iou.rectangle_intersection
    monkeypatch.setattr(iou, "rectangle_intersection", lambda a, b: counts.append(a.shape[1]) or clip(a, b))
    return counts


@pytest.mark.parametrize("threshold", [0, 0.1, 0.5, 0.7])
@pytest.mark.parametrize("by_label", [False, True])
def test_equals_greedy_suppression_with_shapely(threshold, by_label, monkeypatch):
    rboxes, scores, labels = candidates(150, 60)
    labels = labels if by_label else None
    expected = greedy(rboxes, scores, threshold, labels)
    assert rotated_nms(rboxes, scores, threshold, labels).tolist() == expected
    monkeypatch.setattr(nms, "_BLOCK", 32)
    assert rotated_nms(rboxes, scores, threshold, labels).tolist() == expected
    assert rotated_nms(rboxes, scores, threshold, labels, max_keep=40).tolist() == expected[:40]


def test_a_suppressed_box_suppresses_nothing():
    chain = torch.tensor([[40000 + 4.0 * i, 40000, 10, 10, 0] for i in range(601)])
    assert rotated_nms(chain, -torch.arange(601.0), 0.3).tolist() == list(range(0, 601, 2))


def test_ships_moored_side_by_side_all_survive():
    ships = torch.tensor([[-9.0 * i, 9.0 * i, 200, 12, np.pi / 4] for i in range(10)])
    assert len(rotated_nms(ships, torch.ones(10), 0.1)) == 10


def test_a_pile_of_30000_boxes_is_not_compared_pair_by_pair(clipped_pairs):
    rboxes, scores, _ = candidates(30000, 10)
    assert len(rotated_nms(rboxes, scores, 0.1)) < 10
    assert sum(clipped_pairs) < 300_000 and max(clipped_pairs) <= iou._PAIRS_PER_CHUNK


def test_max_keep_stops_the_work(clipped_pairs):
    rboxes, scores, labels = candidates(30000, 1024)
    assert len(rotated_nms(rboxes, scores, 0.7, labels, max_keep=300)) == 300
    assert sum(clipped_pairs) < 1000


def test_no_boxes():
    kept = rotated_nms(torch.zeros(0, 5), torch.zeros(0), 0.5)
    assert kept.shape == (0,) and kept.dtype == torch.int64


@pytest.mark.parametrize("kind", ["random", "lattice", "identical", "far"])
def test_the_closed_form_equals_polygon_clipping(kind):
    a, b = candidates(3000, 80, 1)[0], candidates(3000, 80, 2)[0]
    if kind == "lattice":  # shared edges and corners, right angles, and sides that are zero or negative
        a, b = torch.randint(-1, 5, (2, 3000, 5)) * torch.tensor([1, 1, 2, 2, np.pi / 4])
    elif kind == "identical":
        b = a
    elif kind == "far":
        a, b = (x + torch.tensor([40000, 40000, 0, 0, 0]) for x in (a, b))
    area = (a[:, 2] * a[:, 3]).abs()
    expected = rbox_iou(a.double().requires_grad_(), b.double(), aligned=True, mode="iof") * area
    assert ((rectangle_intersection(a.T, b.T) - expected).abs() <= 2e-5 * (1 + area)).all()
    assert kind == "lattice" or not rectangle_intersection(a.T, b.T)[expected == 0].any()


def test_boxes_with_no_area_or_no_position_suppress_nothing():
    rboxes = torch.tensor(
        [[5, 5, 0, 9, 0.3], [5, 5, 0, 9, 0.3], [np.nan, 5, 9, 9, 0], [5, 5, 9, 9, 1], [5, 5, 9, 9, 1]]
    )
    assert rotated_nms(rboxes, -torch.arange(5.0), 0).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("upright", [False, True])
def test_voting_equals_a_loop_over_shapelys_overlaps(upright, monkeypatch):
    monkeypatch.setattr(nms, "_BLOCK", 4)
    rng = np.random.default_rng(0)
    objects = rng.uniform([0, 0, 30, 10, -1], [150, 150, 50, 20, 1], (8, 5))
    plain = (objects.repeat(10, 0) + rng.normal(0, [2, 2, 2, 1, 0.1], (80, 5))) * [1, 1, 1, 1, not upright]
    scores, labels, boxes = torch.rand(80), torch.randint(2, (80,)), torch.tensor(plain).float()
    if not upright:  # the same rectangles, written a quarter turn on
        boxes[::3] = boxes[::3, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, np.pi / 2])
    keep, shapes = rotated_nms(boxes, scores, 0.3, labels), shapely.polygons(rbox_to_polygon(boxes).numpy())
    found = shapely.polygons(rbox_to_polygon(voted(boxes, scores, labels, keep, 0.5, upright)).numpy())
    for index, ours in zip(keep, found, strict=True):
        shared = shapely.area(shapes & shapes[index]) / shapely.area(shapes | shapes[index])
        weights = (shared > 0.5) * (labels == labels[index]).numpy() * scores.numpy() ** 2
        expected = shapely.Polygon(rbox_to_polygon(torch.tensor(np.average(plain, 0, weights))).numpy())
        assert ours.hausdorff_distance(expected) < 1e-3
