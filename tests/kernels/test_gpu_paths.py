"""The code that a GPU runs, forced on a CPU and held to the CPU's own kernels. `meta` tensors show it never waits."""

import math
from contextlib import contextmanager
from unittest import mock

import pytest
import torch
from mmcv import ops
from torch.utils._python_dispatch import TorchDispatchMode

from msyolo.geometry import convex_hull, convex_intersection, hull_giou, iou

# Inside, across the border, smaller than a pixel, with no size, far outside, and not finite.
ROIS = [[0, 1.3, 0.4, 9.1, 7.7], [1, -4.2, 3, 16.5, 14.1], [1, 4, 4, 4.5, 5], [0, 3, 3, 3, 3], [1, 90, 90, 99, 99]]
ROIS = torch.tensor([*ROIS, [0, 1, 1, math.nan, 5], [1, 1, 1, 5, math.inf]])
ROTATED = torch.tensor([[0, 5, 4, 9.1, 4.7, 0.4], [1, 6, 5, 5, 11, -2]])
LAYOUT = (2, 1), (0, 2), (1, 2), 2, 3  # stride, padding, dilation, groups, deformable groups
PLAIN = (2, 6, 5, 6), (2, 36, 2, 8), (4, 3, 3, 2)
MODULATED = (2, 6, 5, 6), (2, 36, 2, 8), (2, 18, 2, 8), (4, 3, 3, 2)

# The function, and the shapes of its inputs.
FUSED = {
    "roi_align": (lambda x: ops.RoIAlign((2, 3), 0.5, 0)(x, ROIS.to(x.device)), [(2, 3, 5, 6)]),
    "roi_align_legacy": (lambda x: ops.RoIAlign(2, 0.5, 2, aligned=False)(x, ROIS.to(x.device)), [(2, 3, 5, 6)]),
    "roi_align_of_nothing": (lambda x: ops.RoIAlign(2)(x, ROIS[:0].to(x.device)), [(2, 3, 5, 6)]),
    "deform_conv": (lambda *x: ops.deform_conv2d(*x, *LAYOUT), PLAIN),
    "modulated": (lambda *x: ops.modulated_deform_conv2d(*x, None, *LAYOUT), MODULATED),
    "modulated_with_bias": (lambda *x: ops.modulated_deform_conv2d(*x, *LAYOUT), [*MODULATED, (4,)]),
}
UNFUSED = {
    "roi_align_rotated": (lambda x: ops.RoIAlignRotated(2, 0.5, 2)(x, ROTATED.to(x.device)), [(2, 3, 5, 6)]),
    "riroi_align": (lambda x: ops.RiRoIAlignRotated(2, 0.5, 2, 4)(x, ROTATED.to(x.device)), [(2, 4, 5, 6)]),
    "feature_align": (lambda x: ops.rotated_feature_align(x, ROTATED[:, 1:].to(x.device), 0.1, 5), [(1, 3, 1, 2)]),
    "hull_giou": (hull_giou, [(30, 9, 2), (30, 4, 2)]),
}
CASES = FUSED | UNFUSED


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.append(str(function))
        return function(*args, **(kwargs or {}))

    def fused(self):
        return sum(name.startswith("torchvision") for name in self.names)


@contextmanager
def as_on_a_gpu():
    with mock.patch.multiple(torch.Tensor, is_cuda=True, is_cpu=False):
        yield


def results(function, inputs):
    output = function(*inputs)
    seed = torch.arange(output.numel(), device=output.device).sin().view(output.shape).to(output.dtype)
    return output, *torch.autograd.grad(output, [each for each in inputs if each.requires_grad], seed)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=["plain", "channels_last"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_equal_the_cpus(name, dtype, layout):
    function, shapes = CASES[name]
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    inputs = [(x.contiguous(memory_format=layout) if x.ndim == 4 else x).requires_grad_() for x in inputs]
    half = dtype.itemsize == 2
    with torch.autocast("cpu", dtype if half else None, half):
        expected = results(function, inputs)
        with as_on_a_gpu():
            actual = results(function, inputs)
    for a, b in zip(actual, expected, strict=True):
        assert a.dtype == b.dtype and a.shape == b.shape
        assert (a - b).double().norm() <= max(2 * torch.finfo(dtype).eps, 1e-5) * b.double().norm()


@pytest.mark.parametrize("name", FUSED)
def test_a_gpu_takes_one_fused_kernel_each_way_unless_it_must_be_deterministic(name):
    function, shapes = FUSED[name]

    def fused_calls():
        with Calls() as calls:
            results(function, [torch.randn(shape, requires_grad=True) for shape in shapes])
        return calls.fused()

    assert fused_calls() == 0
    with as_on_a_gpu():
        assert fused_calls() == 2
        torch.use_deterministic_algorithms(True)
        try:
            assert fused_calls() == 0
        finally:
            torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("name", CASES)
def test_the_host_never_waits(name):
    function, shapes = CASES[name]
    inputs = [torch.empty(shape, device="meta", requires_grad=True) for shape in shapes]
    with as_on_a_gpu():
        assert [each.shape for each in results(function, inputs)[1:]] == list(shapes)


@pytest.mark.parametrize("learned", range(3))
def test_a_deformable_convolution_with_one_learned_input_and_broken_offsets(learned):
    inputs = [torch.randn(shape) for shape in PLAIN]
    inputs[1][0, :3, 1, 3] = torch.tensor([math.nan, math.inf, -math.inf])
    inputs[learned].requires_grad_()
    expected = results(FUSED["deform_conv"][0], inputs)
    with as_on_a_gpu():
        torch.testing.assert_close(results(FUSED["deform_conv"][0], inputs), expected, atol=1e-4, rtol=1e-4)


def test_half_precision_does_not_move_the_samples():
    # At x = 2100, float16 cannot tell neighbouring pixels apart.
    features, offset = torch.randn(1, 1, 1, 2100).half(), torch.zeros(1, 2, 1, 2100).half()
    offset[:, 1] = 0.5
    with as_on_a_gpu():
        moved = ops.deform_conv2d(features, offset, torch.ones(1, 1, 1, 1))
    torch.testing.assert_close(moved[..., :-1], (features[..., :-1] + features[..., 1:]) / 2)


@pytest.mark.parametrize(("corners", "edges"), [(4, 4), (9, 4), (12, 12)])
def test_clipping_without_a_count_loses_no_corner(corners, edges):
    # A coarse grid is full of shared edges, and turning it lets rounding put corners on either side of them.
    turn = torch.tensor([[0.6, 0.8], [-0.8, 0.6]])
    a, b = (convex_hull(torch.randint(4, (500, count, 2)).float()) @ turn for count in (corners, edges))
    expected = convex_intersection(a, b)
    with as_on_a_gpu():
        torch.testing.assert_close(convex_intersection(a, b), expected)


def test_a_gpu_takes_larger_chunks(monkeypatch):
    monkeypatch.setattr(iou, "_PAIRS_PER_CHUNK", 4)
    counts = []
    for device in "cpu", "meta":
        shapes, pairs = iou.Shapes.from_rboxes(torch.ones(64, 5, device=device)), torch.arange(64, device=device)
        with Calls() as calls:
            shapes.overlap(shapes, pairs, pairs)
        counts.append(len(calls.names))
    assert counts[0] > 10 * counts[1]
