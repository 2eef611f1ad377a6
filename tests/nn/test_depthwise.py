import copy

import pytest
import torch
from torch import nn

from msyolo.nn.depthwise import DepthwiseConv, use_depthwise


@pytest.mark.parametrize(("size", "stride"), [(3, 2), (5, 1), (5, 2), (7, 1), (7, 3)])
@pytest.mark.parametrize("shape", [(9, 12), (2, 1)])
@pytest.mark.parametrize("mixed", [False, True])
def test_it_has_the_gradients_of_pytorchs_own(size, stride, shape, mixed):
    plain = nn.Sequential(nn.Conv2d(8, 8, size, stride, size // 2, groups=8))
    use_depthwise(ours := copy.deepcopy(plain))
    assert type(ours[0]) is DepthwiseConv
    x, results = torch.randn(2, 8, *shape).contiguous(memory_format=torch.channels_last).requires_grad_(), []
    for model in (plain, ours):
        with torch.autocast("cpu", enabled=mixed and model is ours):
            y = model(x).float()
        results.append([y, *torch.autograd.grad(y.sin().sum(), [x, *model.parameters()])])
    for expected, found in zip(*results, strict=True):
        assert (found - expected).norm() <= (0.03 if mixed else 1e-5) * expected.norm()


def test_other_convolutions_are_left_alone():
    model = nn.Sequential(nn.Conv2d(8, 8, 5, padding=2), nn.Conv2d(8, 8, 5, groups=8), nn.Conv2d(8, 8, 2, 1, 1, 1, 8))
    use_depthwise(model)
    assert {type(each) for each in model} == {nn.Conv2d}
