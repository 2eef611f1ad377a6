"""The kernels of S2ANet, R3Det and ReDet against plain loops over mmcv's definitions, and finite differences."""

import math
from itertools import product

import pytest
import torch
from mmcv import ops
from mmrotate.models.utils import ORConv2d

from msyolo.kernels import roi_align

# Inside, across the border, smaller than a pixel, and turned more than once round.
ROIS = torch.tensor([[0, 5, 4, 7, 3, 0.4], [1, 9, 1, 9, 14, -2], [1, 4, 4, 0.5, 0.7, 0], [0, 6, 5, 4, 6, -7.5]])
BOXES = torch.rand(2, 3, 4, 5, generator=torch.Generator().manual_seed(0)) * torch.tensor([14, 14, 6, 6, 6]) - 3


def sample(maps, y, x):
    """(C, H, W) -> (C,)."""
    height, width = maps.shape[1:]
    if y < -1 or y > height or x < -1 or x > width:
        return 0 * maps[:, 0, 0]
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    pixels = product({math.floor(y), math.ceil(y)}, {math.floor(x), math.ceil(x)})
    return sum((1 - abs(y - i)) * (1 - abs(x - j)) * maps[:, i, j] for i, j in pixels)


def looped_filter(weight, indices):
    outputs, inputs, orientations, kh, kw = weight.shape
    entries, rotations = orientations * kh * kw, indices.shape[-1]
    result = weight.new_zeros(outputs, rotations, inputs, entries)
    for entry, k in product(range(entries), range(rotations)):
        result[:, k, :, indices.flatten()[entry * rotations + k] - 1] = weight.flatten(2)[:, :, entry]
    return result.view(outputs * rotations, inputs * orientations, kh, kw)


def looped_feature_align(features, boxes, scale, points):
    result = features.clone()
    for n, i, j in product(*map(range, boxes.shape[:3])):
        y, x, w, h = (boxes[n, i, j, :4] * scale).tolist()
        cos, sin = math.cos(boxes[n, i, j, 4]), math.sin(boxes[n, i, j, 4])
        for a, b in [(0, 0), (1, 1), (-1, 1), (-1, -1), (1, -1)][:points]:
            u, v = a * w / 2, b * h / 2
            result[n, :, i, j] += sample(features[n], y + sin * u + cos * v, x + cos * u - sin * v)
    return result


def looped_riroi_align(features, rois, size, scale, samples, orientations, clockwise):
    result = features.new_zeros(len(rois), features.shape[1], *size)
    for n, (image, cx, cy, w, h, theta) in enumerate(rois.tolist()):
        w, h = max(w * scale, 1), max(h * scale, 1)
        whole, fraction = divmod(theta * orientations / (2 * math.pi), 1)
        channels = list(product(range(0, features.shape[1], orientations), range(orientations)))
        first, second = ([c + (o - int(whole) + more) % orientations for c, o in channels] for more in (0, 1))
        rows, columns = samples or math.ceil(h / size[0]), samples or math.ceil(w / size[1])
        theta = -theta if clockwise else theta
        for ph, pw, iy, ix in product(*map(range, (*size, rows, columns))):
            yy, xx = -h / 2 + (ph + (iy + 0.5) / rows) * h / size[0], -w / 2 + (pw + (ix + 0.5) / columns) * w / size[1]
            y = yy * math.cos(theta) - xx * math.sin(theta) + cy * scale
            x = yy * math.sin(theta) + xx * math.cos(theta) + cx * scale
            value = sample(features[int(image)], y, x)
            result[n, :, ph, pw] += ((1 - fraction) * value[first] + fraction * value[second]) / (rows * columns)
    return result


def filter_case(orientations, rotations, side):
    indices = ORConv2d(1, 1, side, (orientations, rotations)).indices
    return ops.active_rotated_filter, looped_filter, (2, 3, orientations, side, side), (indices,)


CASES = {
    **{f"filter{each}": filter_case(*each) for each in [(1, 8, 3), (4, 4, 3), (8, 8, 1)]},
    **{
        f"feature_align{points}": (ops.rotated_feature_align, looped_feature_align, (2, 2, 3, 4), (BOXES, 0.5, points))
        for points in (1, 5)
    },
    **{
        f"riroi_align{each}": (ops.riroi_align_rotated, looped_riroi_align, (2, 8, 4, 5), (ROIS, (2, 3), 0.5, *each))
        for each in [(2, 8, True), (0, 4, False)]
    },
}


def widened(arguments):
    return [each.double() if torch.is_tensor(each) and each.is_floating_point() else each for each in arguments]


@pytest.mark.parametrize(("kernel", "loop", "shape", "arguments"), CASES.values(), ids=CASES)
class TestEachKernel:
    def test_equals_the_loop(self, kernel, loop, shape, arguments, monkeypatch):
        monkeypatch.setattr(roi_align, "_SAMPLES_PER_CHUNK", 20)
        x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
        actual, expected = kernel(x, *widened(arguments)), loop(x, *widened(arguments))
        torch.testing.assert_close(actual, expected)
        seed = torch.randn_like(expected)
        torch.testing.assert_close(torch.autograd.grad(actual, x, seed), torch.autograd.grad(expected, x, seed))

    def test_gradcheck(self, kernel, loop, shape, arguments):
        x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
        assert torch.autograd.gradcheck(lambda x: kernel(x, *widened(arguments)), x, fast_mode=True)

    @pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
    def test_half_precision_channels_last(self, kernel, loop, shape, arguments, dtype):
        plain = torch.randn(shape)
        fast = plain.to(dtype).movedim(1, -1).contiguous().movedim(-1, 1).requires_grad_()
        expected = kernel(plain.requires_grad_(), *arguments)
        with torch.autocast("cpu", dtype):
            actual = kernel(fast, *arguments)
        seed = torch.randn(expected.shape).contiguous(memory_format=torch.channels_last)
        torch.autograd.backward([expected, actual], [seed, seed.to(dtype)])
        for a, b in (actual, expected), (fast.grad, plain.grad):
            assert a.dtype == dtype and (a - b).norm() < 0.01 * b.norm()


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_box_that_is_not_finite_samples_zeros(value):
    features = torch.rand(2, 8, 3, 4)
    assert torch.equal(ops.rotated_feature_align(features, torch.full((24, 5), value), 1, 5), features)
    assert not ops.RiRoIAlignRotated(2, 1)(features, torch.tensor([[0, 1, 1, 2, 2, value]])).any()


def test_riroi_align_of_no_rois():
    features = torch.rand(2, 8, 3, 4, requires_grad=True)
    pooled = ops.RiRoIAlignRotated(2, 1, 2)(features, ROIS[:0])
    assert pooled.shape == (0, 8, 2, 2) and not torch.autograd.grad(pooled.sum(), features)[0].any()
