import math

import numpy as np
import pytest
import torch
from torchvision.ops import complete_box_iou_loss

from msyolo.geometry import ciou, probiou


def literal_probiou(a, b):
    def covariance(w, h, angle):
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        return turn @ np.diag([w**2 / 12, h**2 / 12]) @ turn.T

    a, b, det = a.double().numpy(), b.double().numpy(), np.linalg.det
    first, second = covariance(*a[2:]), covariance(*b[2:])
    mean, d = (first + second) / 2, a[:2] - b[:2]
    distance = d @ np.linalg.solve(mean, d) / 8 + math.log(det(mean) / math.sqrt(det(first) * det(second))) / 2
    return 1 - math.sqrt(1 - math.exp(-distance))


def uniform(low, high, count, seed):
    return torch.tensor(np.random.default_rng(seed).uniform(low, high, (count, len(low))))


def test_probiou_equals_its_definition_with_broadcasting():
    a, b = (uniform([0, 0, 2, 2, -4], [50, 50, 80, 80, 4], 15, seed).float() for seed in (0, 1))
    expected = [[literal_probiou(one, other) for other in b] for one in a]
    np.testing.assert_allclose(probiou(a[:, None], b), expected, atol=1e-6)


def test_probiou_is_accurate_for_thin_slanted_boxes_in_float32():
    a = uniform([0, 0, 900, 0.5, -2], [1, 1, 1000, 1, 2], 50, 0).float()
    b = a + uniform([0, 0, 0, 0, 0], [0.3, 0.3, 20, 0.2, 1e-3], 50, 1).float()
    np.testing.assert_allclose(probiou(a, b), [literal_probiou(*pair) for pair in zip(a, b, strict=True)], atol=1e-5)


def test_probiou_gradients_match_finite_differences():
    boxes = [uniform([0, 0, 2, 2, -4], [20, 20, 80, 80, 4], 4, seed).requires_grad_() for seed in (0, 1)]
    assert torch.autograd.gradcheck(probiou, boxes)


def test_ciou_equals_torchvision_in_value_and_gradient():
    a, b = (uniform([0, 0, 2, 2], [50, 50, 60, 60], 100, seed) for seed in (0, 1))
    a, b = (torch.cat([side[:, :2], side[:, :2] + side[:, 2:]], 1).requires_grad_() for side in (a, b))
    ours, theirs = 1 - ciou(a, b), complete_box_iou_loss(a, b)
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)
    gradients = [torch.autograd.grad(loss.sum(), (a, b)) for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("function", "boxes"),
    [
        (probiou, [[0, 0, 900, 900, 0.3], [0, 0, 2, 2, 0], [40000, 9, 4000, 1, 1], [5, 5, 0, 0, 0], [5, 5, 9, 0, 1]]),
        (ciou, [[0, 0, 900, 900], [0, 0, 2, 2], [36000, 9, 40000, 10], [5, 5, 5, 5], [5, 5, 14, 5]]),
    ],
)
def test_extreme_and_equal_boxes_give_finite_values_and_gradients(function, boxes, dtype):
    boxes = torch.tensor(boxes, dtype=dtype, requires_grad=True)
    overlap = function(boxes[:, None], boxes)
    overlap.sum().backward()
    assert overlap.isfinite().all() and boxes.grad.isfinite().all()
    np.testing.assert_allclose(overlap.detach().diagonal()[:3], 1, atol=1e-6)
