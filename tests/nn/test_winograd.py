import pytest
import torch
import torch.nn.functional as F

from msyolo.nn import winograd


@pytest.mark.parametrize("size", [(24, 24), (25, 27), (70, 50)])
def test_gradients_are_those_of_a_plain_convolution(size, monkeypatch):
    monkeypatch.setattr(winograd, "_HAS_SLOW_KERNEL", True)
    conv, x = winograd.Conv3x3(32, 64), torch.randn(3, 32, *size, requires_grad=True)
    ours, theirs = conv(x), F.conv2d(x, conv.weight, padding=1)
    assert type(ours.grad_fn) is not type(theirs.grad_fn) and torch.equal(ours, theirs)
    direction = torch.randn_like(ours)
    for a, b in zip(*(torch.autograd.grad(y, [x, conv.weight], direction) for y in (ours, theirs)), strict=True):
        assert (a - b).abs().max() < 5e-5 * b.abs().max()
