"""Kernels and blocks on a GPU against the CPU, where the other tests hold them to their oracles."""

import pytest
import torch
from mmcv import ops

from msyolo.geometry import rbox_to_polygon
from msyolo.nn.decay_attention import decay_attention


def rboxes(count=40):
    return torch.rand(count, 5) * torch.tensor([50, 50, 25, 10, 6]) + torch.tensor([0, 0, 5, 5, -3])


def hboxes():
    return rbox_to_polygon(rboxes() * torch.tensor([1, 1, 1, 1, 0])).sort(1).values[:, [0, -1]].flatten(1)


def quads():
    return rbox_to_polygon(rboxes()).flatten(1)


def points():
    return (torch.randn(40, 9, 2) * 6 + torch.rand(40, 1, 2) * 50).flatten(1)


def rois(boxes):
    return torch.cat([torch.arange(len(boxes))[:, None] % 2, boxes], 1)


def learned(*shape):
    return torch.randn(*shape).requires_grad_()


CALLS = {
    "box_iou_rotated": lambda: (rboxes(), rboxes()),
    "box_iou_quadri": lambda: (quads(), quads()),
    "nms": lambda: (hboxes(), torch.rand(40), 0.2),
    "nms_rotated": lambda: (rboxes(), torch.rand(40), 0.2, torch.arange(40) % 2),
    "nms_quadri": lambda: (quads(), torch.rand(40), 0.2),
    "diff_iou_rotated_2d": lambda: (rboxes(200)[None].requires_grad_(), rboxes(200)[None]),
    "convex_iou": lambda: (points(), quads()),
    "convex_giou": lambda: (points(), quads()),
    "min_area_polygons": lambda: (points().double(),),
    "points_in_polygons": lambda: (points()[:, :2], quads()),
    "chamfer_distance": lambda: (learned(3, 5, 2), learned(3, 7, 2)),
    "sigmoid_focal_loss": lambda: (learned(8, 3), torch.arange(8) % 4, 2.0, 0.25, None, "none"),
    "roi_align": lambda: (learned(2, 6, 9, 11), rois(hboxes()), (2, 3), 0.25, 0, "avg", True),
    "roi_align_rotated": lambda: (learned(2, 6, 9, 11), rois(rboxes()), (2, 3), 0.25, 2, True, True),
    "riroi_align_rotated": lambda: (learned(2, 16, 9, 11), rois(rboxes()), (2, 3), 0.25, 2, 8, True),
    "rotated_feature_align": lambda: (learned(2, 6, 9, 11), rboxes(2 * 9 * 11), 0.25, 5),
    "active_rotated_filter": lambda: (learned(2, 3, 1, 3, 3), torch.rand(9, 8).argsort(0).view(1, 3, 3, 8).int() + 1),
    "deform_conv2d": lambda: (learned(2, 6, 9, 11), learned(2, 18, 7, 9), learned(4, 6, 3, 3)),
    "modulated_deform_conv2d": lambda: (
        *(learned(2, 6, 9, 11), learned(2, 18, 7, 9), learned(2, 9, 7, 9)),
        *(learned(4, 6, 3, 3), learned(4)),
    ),
}


def outputs_and_gradients(function, arguments, device):
    moved = [each.to(device) if torch.is_tensor(each) else each for each in arguments]
    outputs = function(*moved)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    assert {each.device.type for each in outputs} == {torch.device(device).type}
    inputs = [each for each in arguments if getattr(each, "requires_grad", False)]
    gradients = torch.autograd.grad(outputs[0].sin().sum(), inputs) if inputs else ()
    return [each.cpu() for each in (*outputs, *gradients)]


@pytest.mark.parametrize("name", CALLS)
def test_a_kernel(name, gpu):
    arguments = CALLS[name]()
    actual, expected = (outputs_and_gradients(getattr(ops, name), arguments, device) for device in (gpu, "cpu"))
    assert expected[0].any()
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", ["roi_align", "deform_conv2d", "modulated_deform_conv2d"])
def test_torchvisions_kernels_in_half_precision_and_channels_last(name, dtype, gpu):
    arguments = [
        each.detach().to(dtype, memory_format=torch.channels_last).requires_grad_()
        if getattr(each, "ndim", 0) == 4
        else each
        for each in CALLS[name]()
    ]
    expected = outputs_and_gradients(getattr(ops, name), arguments, "cpu")
    with torch.autocast(gpu.type, dtype):
        actual = outputs_and_gradients(getattr(ops, name), arguments, gpu)
    for a, b in zip(actual, expected, strict=True):
        assert a.dtype == b.dtype and (a - b).float().norm() < 0.1 * b.float().norm()


@pytest.mark.parametrize("scale", [0.5, 2, 20], ids=["float32", "float64", "exact"])
def test_attention(scale, gpu):
    arguments = *(scale * learned(2, 3, 40, 48) for _ in range(2)), learned(2, 3, 40, 48), torch.tensor([-0.7, -0.1, 0])
    for actual, expected in zip(
        *(outputs_and_gradients(decay_attention, arguments, d) for d in (gpu, "cpu")), strict=True
    ):
        assert (actual - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_a_block_in_training(training_agreement, dtype, gpu):
    assert training_agreement(gpu, dtype) > (0.98 if dtype == torch.bfloat16 else 0.999)
