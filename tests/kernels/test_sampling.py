"""RoIAlign and deformable convolution against torchvision, grid_sample and finite differences."""

import math

import pytest
import torch
import torchvision
from mmcv import ops
from torch.nn import functional as F

from msyolo.errors import UserError
from msyolo.kernels import deform_conv, roi_align

# Inside, across the border, smaller than a pixel, with no size, and far outside.
ROIS = torch.tensor(
    [[0, 1.3, 0.4, 9.1, 7.7], [1, -4.2, 3, 16.5, 14.1], [1, 4, 4, 4.5, 5], [0, 3, 3, 3, 3], [1, 90, 90, 99, 99]]
)
ROTATED = torch.tensor([[0, 14, 12, 9.1, 4.7, 0.4], [1, 15, 13, 5, 11, -2], [1, 9, 9, 0.5, 0.7, 1]])


@pytest.fixture(params=["whole", "chunked"])
def chunks(request, monkeypatch):
    if request.param == "chunked":
        monkeypatch.setattr(roi_align, "_SAMPLES_PER_CHUNK", 20)
        monkeypatch.setattr(deform_conv, "_VALUES_PER_CHUNK", 200)


def doubles(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def assert_same_function(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    # Some pixels get no gradient at all, as under a box loss.
    seed = torch.randn_like(expected) * (torch.rand_like(expected[:, :1]) < 0.7)
    torch.testing.assert_close(torch.autograd.grad(actual, inputs, seed), torch.autograd.grad(expected, inputs, seed))


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_matches_torchvision(ratio, aligned, chunks):
    features, rois = doubles(2, 3, 5, 6), ROIS.double()
    expected = torchvision.ops.roi_align(features, rois, (2, 3), 0.5, ratio, aligned)
    assert_same_function(ops.RoIAlign((2, 3), 0.5, ratio, aligned=aligned)(features, rois), expected, features)


@pytest.mark.parametrize("clockwise", [True, False])
def test_rotated_roi_align_matches_grid_sample(clockwise, chunks):
    features, rois = doubles(2, 3, 14, 16), ROTATED.double()
    image, cx, cy, w, h, angle = rois.T
    cos, sin = angle.cos(), angle.sin() * (1 if clockwise else -1)
    rows = torch.stack([w * cos, -h * sin, 2 * cx - 32]) / 32, torch.stack([w * sin, h * cos, 2 * cy - 28]) / 28
    grid = F.affine_grid(torch.stack(rows).permute(2, 0, 1), (3, 3, 4, 6), align_corners=False)
    expected = F.avg_pool2d(F.grid_sample(features[image.long()], grid, align_corners=False), 2)
    assert_same_function(ops.RoIAlignRotated((2, 3), 0.5, 2, clockwise=clockwise)(features, rois), expected, features)


@pytest.mark.parametrize(("layer", "rois"), [(ops.RoIAlign(2, 0.5), ROIS), (ops.RoIAlignRotated(2, 0.2), ROTATED)])
class TestBothRoIAligns:
    def test_gradcheck(self, layer, rois):
        assert torch.autograd.gradcheck(lambda x: layer(x, rois.double()), doubles(2, 1, 4, 5))

    def test_bfloat16_channels_last(self, layer, rois):
        plain = torch.rand(2, 4, 5, 6)
        fast = plain.to(torch.bfloat16, memory_format=torch.channels_last).requires_grad_()
        expected = layer(plain.requires_grad_(), rois)
        with torch.autocast("cpu", torch.bfloat16):
            pooled = layer(fast, rois)
        (expected.sum() + pooled.sum()).backward()
        torch.testing.assert_close(pooled.float(), expected, atol=0.02, rtol=0.02)
        torch.testing.assert_close(fast.grad.float(), plain.grad, atol=0.02, rtol=0.02)

    def test_no_rois(self, layer, rois):
        features = doubles(2, 3, 5, 6)
        pooled = layer(features, rois[:0].double())
        assert pooled.shape == (0, 3, 2, 2) and not torch.autograd.grad(pooled.sum(), features)[0].any()

    @pytest.mark.parametrize("value", [math.nan, math.inf])
    def test_a_roi_that_is_not_finite_pools_zeros(self, layer, rois, value):
        features, broken = torch.rand(2, 3, 5, 6), rois.clone()
        broken[0, 3] = value
        pooled = layer(features, broken)
        assert not pooled[0].any() and torch.equal(pooled[1:], layer(features, rois)[1:])


def test_a_huge_roi_is_pooled_in_bounded_memory(largest):
    with largest:
        pooled = ops.RoIAlign(7)(torch.ones(1, 1, 700, 700), torch.tensor([[0.0, 0, 0, 700, 700]]))
    assert largest.bytes < 2.5e6
    torch.testing.assert_close(pooled, torch.ones_like(pooled), atol=1e-3, rtol=0)


def test_roi_align_refuses_max_pooling():
    with pytest.raises(UserError, match="pool_mode='avg'"):
        ops.RoIAlign(2, pool_mode="max")(torch.zeros(2, 1, 5, 6), ROIS)


@pytest.mark.parametrize("spread", [0, 2])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "dilation", "groups", "moving"),
    [((3, 3), 1, 1, 1, 1, 1), ((3, 2), (2, 1), (0, 2), (1, 2), 2, 3)],
)
def test_deformable_convolutions_match_torchvision(kernel, stride, padding, dilation, groups, moving, spread, chunks):
    features, weight, bias = doubles(2, 6, 5, 6), doubles(4, 6 // groups, *kernel), doubles(4)
    size, taps = F.conv2d(features, weight, None, stride, padding, dilation, groups).shape[2:], math.prod(kernel)
    # Layers start with offsets of zero, where the gradient is one-sided.
    offset, mask = doubles(2, 2 * moving * taps, *size) * spread, doubles(2, moving * taps, *size)
    layout = stride, padding, dilation

    actual = ops.deform_conv2d(features, offset, weight, *layout, groups, moving)
    expected = torchvision.ops.deform_conv2d(features, offset, weight, None, *layout)
    assert_same_function(actual, expected, (features, offset, weight))

    actual = ops.modulated_deform_conv2d(features, offset, mask, weight, bias, *layout, groups, moving)
    expected = torchvision.ops.deform_conv2d(features, offset, weight, bias, *layout, mask)
    assert_same_function(actual, expected, (features, offset, mask, weight, bias))


def test_deformable_convolutions_pass_gradcheck():
    features, offset, weight = doubles(1, 2, 3, 3), doubles(1, 8, 2, 2), doubles(2, 2, 2, 2)
    modulated = features, offset, doubles(1, 4, 2, 2), weight, doubles(2)
    assert torch.autograd.gradcheck(
        lambda *x: ops.deform_conv2d(*x, 1, 0, 1, 1, 1, False, 32), (features, offset, weight)
    )
    assert torch.autograd.gradcheck(lambda *x: ops.modulated_deform_conv2d(*x, 1, 0, 1, 1, 1), modulated)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kind", [ops.DeformConv2dPack, ops.ModulatedDeformConv2dPack])
def test_deformable_convolution_under_autocast_samples_in_float32(kind, dtype):
    # At x = 300, bfloat16 cannot tell neighbouring pixels apart.
    layer, features = kind(4, 4, 3, padding=1), torch.randn(1, 4, 3, 300, requires_grad=True)
    layer.conv_offset.bias.data.fill_(0.25)
    expected = layer(features)
    with torch.autocast("cpu", dtype):
        actual = layer.to(memory_format=torch.channels_last)(features.contiguous(memory_format=torch.channels_last))
    gradients = [torch.autograd.grad(y.float().square().mean(), (features, layer.weight)) for y in (actual, expected)]
    for a, b in [(actual, expected), *zip(*gradients, strict=True)]:
        assert (a - b).norm() < 0.03 * b.norm()


def test_a_deformable_convolution_with_no_gradient_anywhere():
    layer, features = ops.ModulatedDeformConv2dPack(2, 3, 3, padding=1), torch.rand(1, 2, 4, 4, requires_grad=True)
    (0 * layer(features)).sum().backward()
    assert not features.grad.any() and not layer.weight.grad.any()


def test_offsets_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="offsets"):
        ops.DeformConv2d(2, 3, 3, padding=1)(torch.zeros(1, 2, 4, 6), torch.zeros(1, 18, 6, 4))
