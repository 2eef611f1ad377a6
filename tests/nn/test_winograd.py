import copy

import pytest
import torch
from mmengine.model import initialize
from torch import nn

from msyolo.nn import winograd


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(winograd, "_HAS_SLOW_KERNEL", True)


@pytest.mark.parametrize("size", [(24, 24), (33, 35), (70, 50)])
@pytest.mark.parametrize(("channels", "bias"), [((32, 64), False), ((256, 264), True)])
def test_outputs_and_gradients_are_those_of_a_plain_convolution(channels, bias, size):
    plain = nn.Conv2d(*channels, 3, padding=1, bias=bias)
    quick, x = copy.deepcopy(plain), torch.randn(3, channels[0], *size, requires_grad=True)
    quick = converted(quick)
    outputs = [conv(x).mul_(2) for conv in (quick, plain)]  # in place, as the ReLU of MMRotate's necks is
    assert type(quick(x).grad_fn) is not type(plain(x).grad_fn)
    direction = torch.randn_like(outputs[0])
    ours, theirs = (
        [y, *torch.autograd.grad(y, [x, *conv.parameters()], direction)]
        for y, conv in zip(outputs, (quick, plain), strict=True)
    )
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).abs().max() < 5e-5 * b.abs().max()


@pytest.mark.parametrize(
    "other", [dict(stride=2), dict(padding=0), dict(dilation=2), dict(groups=2), dict(padding_mode="reflect")]
)
def test_convolutions_of_another_shape_are_left_alone(other):
    conv = nn.Conv2d(64, 64, 3, **{"padding": 1, **other})
    conv = converted(conv)
    assert type(conv) is nn.Conv2d


def test_a_config_that_initialises_conv2d_layers_still_reaches_them():
    conv = nn.Conv2d(4, 4, 3, padding=1)
    conv = converted(conv)
    initialize(conv, dict(type="Constant", layer="Conv2d", val=2))
    assert isinstance(conv, winograd.Conv3x3) and (conv.weight == 2).all()


@pytest.mark.parametrize("shape", [(0, 64, 24, 24), (64, 24, 24)])
def test_an_empty_batch_and_a_lone_image_train(shape):
    conv = nn.Conv2d(64, 64, 3, padding=1)
    conv = converted(conv)
    y = conv(torch.randn(shape))
    y.sum().backward()
    assert y.shape == shape and conv.weight.grad.isfinite().all()


def converted(conv):
    winograd.use_winograd(model := nn.Sequential(conv))
    return model[0]
