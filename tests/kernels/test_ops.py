"""mmcv's public operators against shapely, brute force and finite differences."""

import math

import pytest
import shapely
import shapely.affinity
import torch
from mmcv import ops

from msyolo.errors import UserError
from msyolo.geometry import rbox_to_polygon


def random_rboxes(count, seed):
    unit = torch.rand(count, 5, generator=torch.Generator().manual_seed(seed))
    return unit * torch.tensor([50, 50, 40, 15, 2 * math.pi]) + torch.tensor([0, 0, 3, 3, -math.pi])


def random_scores(count, seed):
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed)) / count


def rotated_shapes(rboxes, clockwise=True):
    return [
        shapely.affinity.rotate(
            shapely.box(x - w / 2, y - h / 2, x + w / 2, y + h / 2), angle if clockwise else -angle, use_radians=True
        )
        for x, y, w, h, angle in rboxes.tolist()
    ]


def overlap(a, b, mode="iou"):
    return a.intersection(b).area / (a.union(b).area if mode == "iou" else a.area)


def greedy_nms(shapes, scores, threshold, labels=None):
    kept = []
    for i in scores.argsort(descending=True).tolist():
        rivals = [k for k in kept if labels is None or labels[k] == labels[i]]
        if all(overlap(shapes[i], shapes[k]) <= threshold for k in rivals):
            kept.append(i)
    return kept


@pytest.mark.parametrize("clockwise", [True, False])
@pytest.mark.parametrize("mode", ["iou", "iof"])
def test_rotated_iou_matches_shapely(mode, clockwise):
    a, b = random_rboxes(15, 0), random_rboxes(20, 1)
    expected = torch.tensor(
        [[overlap(p, q, mode) for q in rotated_shapes(b, clockwise)] for p in rotated_shapes(a, clockwise)]
    )
    assert expected.diagonal().count_nonzero() > 2

    matrix = ops.box_iou_rotated(a, b, mode, clockwise=clockwise)
    pairs = ops.box_iou_rotated(a, b[:15], mode, aligned=True, clockwise=clockwise)

    torch.testing.assert_close(matrix, expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(pairs, expected.diagonal(), atol=1e-5, rtol=0)


def test_rotated_iou_records_no_gradient():
    boxes = random_rboxes(3, 0).requires_grad_()
    assert not ops.box_iou_rotated(boxes, boxes).requires_grad


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (3, 0), (0, 0)])
def test_rotated_iou_of_no_boxes(rows, columns):
    assert ops.box_iou_rotated(random_rboxes(rows, 0), random_rboxes(columns, 1)).shape == (rows, columns)


@pytest.mark.parametrize("clockwise", [True, False])
@pytest.mark.parametrize("labels", [None, torch.arange(60) % 3])
def test_rotated_nms_matches_brute_force(labels, clockwise):
    boxes, scores = random_rboxes(60, 2), random_scores(60, 3)
    expected = greedy_nms(rotated_shapes(boxes, clockwise), scores, 0.2, labels)
    assert len(expected) < 60

    detections, kept = ops.nms_rotated(boxes, scores, 0.2, labels, clockwise)

    assert kept.tolist() == expected
    assert torch.equal(detections, torch.cat([boxes, scores[:, None]], 1)[expected])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("offset", [0, 1])
def test_nms_matches_brute_force(offset, dtype):
    # Small whole-number boxes: the offset changes the result, and every dtype holds them exactly.
    corner, size = torch.randint(1, 9, (2, 60, 2), generator=torch.Generator().manual_seed(4))
    boxes, scores = torch.cat([corner, corner + size], 1).to(dtype), random_scores(60, 5)
    shapes = [shapely.box(x1, y1, x2 + offset, y2 + offset) for x1, y1, x2, y2 in boxes.tolist()]

    _, kept = ops.nms(boxes, scores, 0.411, offset)

    assert kept.tolist() == greedy_nms(shapes, scores, 0.411)


def test_batched_rotated_nms_keeps_classes_apart():
    boxes, scores, labels = random_rboxes(60, 6), random_scores(60, 7), torch.arange(60) % 3
    _, kept = ops.batched_nms(boxes, scores, labels, {"type": "nms_rotated", "iou_threshold": 0.2})
    assert kept.tolist() == greedy_nms(rotated_shapes(boxes), scores, 0.2, labels)


def corners(rboxes):
    """(N, 8), each box in a random one of its 24 corner orders."""
    order = torch.rand(len(rboxes), 4).argsort(1)
    return rbox_to_polygon(rboxes).take_along_dim(order[..., None], 1).flatten(1)


@pytest.mark.parametrize("mode", ["iou", "iof"])
def test_quadrilateral_iou_matches_shapely(mode):
    a, b = corners(random_rboxes(15, 0)) + torch.randn(15, 8), corners(random_rboxes(15, 1))
    hulls = [[shapely.MultiPoint(box.view(4, 2).tolist()).convex_hull for box in boxes] for boxes in (a, b)]
    expected = torch.tensor([[overlap(p, q, mode) for q in hulls[1]] for p in hulls[0]])
    torch.testing.assert_close(ops.box_iou_quadri(a, b, mode), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(ops.box_iou_quadri(a, b, mode, aligned=True), expected.diagonal(), atol=1e-5, rtol=0)
    assert ops.box_iou_quadri(a[:0], b).shape == (0, 15)
    assert not ops.box_iou_quadri(torch.full((1, 8), 20.0), b, mode).any()


@pytest.mark.parametrize("labels", [None, torch.arange(60) % 3])
def test_quadrilateral_nms_matches_brute_force(labels):
    boxes, scores = random_rboxes(60, 2), random_scores(60, 3)
    _, kept = ops.nms_quadri(corners(boxes), scores, 0.2, labels)
    assert kept.tolist() == greedy_nms(rotated_shapes(boxes), scores, 0.2, labels)


def slid(boxes, share):
    """Moved along their length, so that the long edges stay on the same lines."""
    heading = torch.stack([boxes[:, 4].cos(), boxes[:, 4].sin()], 1)
    return torch.cat([boxes[:, :2] + share * boxes[:, 2:3] * heading, boxes[:, 2:]], 1)


PARTNERS = {
    "random": lambda a: a.flip(0),
    "identical": lambda a: a.clone(),
    "nearly identical": lambda a: a + 1e-5 * torch.randn_like(a),
    "half a turn": lambda a: a + torch.tensor([0, 0, 0, 0, math.pi]),
    "slid": lambda a: slid(a, 0.4),
    "touching": lambda a: slid(a, 1),
    "shorter": lambda a: a * torch.tensor([1, 1, 0.5, 1, 1]),
    "flat": lambda a: a * torch.tensor([1, 1, 1, 0, 1]),
    "apart": lambda a: a + torch.tensor([100, 0, 0, 0, 0]),
}


@pytest.mark.parametrize("partner", PARTNERS)
def test_differentiable_iou_matches_shapely(partner):
    a = random_rboxes(500, 0)
    a[:50, 4] = 0
    b = PARTNERS[partner](a)
    # Snapping keeps GEOS itself right where edges nearly coincide.
    shared = torch.tensor(shapely.area(shapely.intersection(rotated_shapes(a), rotated_shapes(b), grid_size=1e-7)))
    expected = shared / (a[:, 2] * a[:, 3] + b[:, 2] * b[:, 3] - shared)
    iou = ops.diff_iou_rotated_2d(a.requires_grad_()[None], b[None])[0]
    torch.testing.assert_close(iou, expected.float(), atol=2e-3, rtol=0)
    assert torch.autograd.grad(iou.sum(), a)[0].isfinite().all()


def test_differentiable_iou_passes_gradcheck():
    a = random_rboxes(20, 0).double()[None]
    b = a + torch.rand_like(a)
    assert torch.autograd.gradcheck(ops.diff_iou_rotated_2d, (a.requires_grad_(), b.requires_grad_()), fast_mode=True)


@pytest.mark.parametrize("weight", [None, torch.tensor([0.5, 2, 3])])
def test_focal_loss_follows_its_definition(weight):
    logits, labels = torch.randn(8, 3, dtype=torch.float64, requires_grad=True), torch.arange(8) % 4
    p = logits.sigmoid()
    expected = -torch.where(
        labels[:, None] == torch.arange(3), 0.3 * (1 - p) ** 1.5 * p.log(), 0.7 * p**1.5 * (1 - p).log()
    )
    if weight is not None:
        expected = expected * torch.tensor([*weight, 1]).repeat(2)[:, None]

    def loss(logits):
        return ops.sigmoid_focal_loss(logits, labels, 1.5, 0.3, weight, "none")

    torch.testing.assert_close(loss(logits), expected)
    assert torch.autograd.gradcheck(loss, logits)
    extreme = (1000 * logits.detach()).half().requires_grad_()
    assert torch.autograd.grad(loss(extreme).float().sum(), extreme)[0].isfinite().all()


def test_a_missing_kernel_is_named_with_the_remedy():
    with pytest.raises(UserError, match=r"'softnms'.*Install a build of onedl-mmcv"):
        ops.soft_nms(torch.ones(3, 4), torch.ones(3))
