"""mmcv's public operators against shapely, brute force and finite differences."""

import math

import pytest
import shapely
import shapely.affinity
import torch
import torchvision
from mmcv import ops
from mmcv.ops.roi_align import RoIAlign

from msyolo.errors import UserError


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


def test_rotated_iou_of_a_box_with_itself_is_one():
    box = torch.tensor([[0, 0, 180.6422271729, 136.3633728027, 0.9559648633]])
    assert ops.box_iou_rotated(box, box).item() == pytest.approx(1, abs=1e-5)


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


ROIS = torch.tensor([[0, 1.3, 0.4, 9.1, 7.7], [1, -2, 3, 6.5, 14], [1, 4, 4, 4.5, 5]])


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("sampling_ratio", [0, 2])
def test_roi_align_value_and_gradient(sampling_ratio, aligned):
    features = torch.rand(2, 2, 5, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(8))
    rois = ROIS.double()
    layer = RoIAlign((2, 3), 0.5, sampling_ratio, aligned=aligned)

    expected = torchvision.ops.roi_align(features, rois, (2, 3), 0.5, sampling_ratio, aligned)
    torch.testing.assert_close(layer(features, rois), expected)
    assert torch.autograd.gradcheck(lambda x: layer(x, rois), features.requires_grad_())


def test_roi_align_takes_bfloat16_channels_last():
    plain = torch.rand(2, 4, 5, 6, generator=torch.Generator().manual_seed(9))
    fast = plain.to(torch.bfloat16, memory_format=torch.channels_last).requires_grad_()
    layer = RoIAlign(2, 0.5)

    expected = layer(plain.requires_grad_(), ROIS)
    with torch.autocast("cpu", torch.bfloat16):
        pooled = layer(fast, ROIS)
    (expected.sum() + pooled.sum()).backward()

    torch.testing.assert_close(pooled.float(), expected, atol=0.02, rtol=0.02)
    torch.testing.assert_close(fast.grad.float(), plain.grad, atol=0.02, rtol=0.02)


def test_roi_align_refuses_max_pooling():
    with pytest.raises(UserError, match="pool_mode='avg'"):
        RoIAlign(2, pool_mode="max")(torch.zeros(2, 1, 5, 6), ROIS)


def test_a_missing_kernel_is_named_with_the_remedy():
    with pytest.raises(UserError, match=r"'softnms'.*Install a build of onedl-mmcv"):
        ops.soft_nms(ROIS[:, 1:], torch.ones(3))
