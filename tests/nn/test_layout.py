import copy

import pytest
import torch
from torch import nn

from msyolo.nn.layout import channels_last


@pytest.mark.parametrize(("channels", "side"), [(3, 16), (4, 15), (4, 32), (8, 16)])
def test_a_narrow_strided_shortcut_trains_channels_last(channels, side):
    plain = nn.Sequential(nn.Conv2d(channels, 8, 1, 2))
    ours, x = channels_last(copy.deepcopy(plain)), torch.randn(2, channels, side, side)
    ours(x.contiguous(memory_format=torch.channels_last)).square().mean().backward()
    plain.double()(x.double()).square().mean().backward()
    torch.testing.assert_close(ours[0].weight.grad, plain[0].weight.grad.float())
