import copy
from functools import partial

import pytest
import torch
from torch import nn

from msyolo.nn import C2PSA, C2SIIM, LEM, Bottleneck, C2f, Conv, MixStructureBlock, WTConv
from msyolo.nn.folding import fold
from msyolo.nn.sparse import towers_at


def used(module):
    """With no weight or statistic at its first value, which would hide a forgotten term."""
    for tensor in module.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_(std=0.3)
            layer.running_var.uniform_(0.5, 2)
    return module.double().eval()


@pytest.mark.parametrize(
    "block", [partial(WTConv, levels=2), MixStructureBlock, partial(LEM, 128), partial(C2SIIM, 128), C2PSA]
)
def test_folding_changes_no_output_and_leaves_the_original(block):
    module, x = used(block(128)), torch.randn(2, 128, 5, 6).double()
    before = copy.deepcopy(module.state_dict())
    torch.testing.assert_close(fold(module)(x), module(x))
    torch.testing.assert_close(module.state_dict(), before)


def test_a_folded_block_takes_a_coarse_map():
    module = used(C2f(8 + 4, 8, Bottleneck))
    fine, coarse = torch.randn(2, 4, 6, 8).double(), torch.randn(2, 8, 3, 4).double()
    folded = fold(module)
    joined = torch.cat([coarse.repeat_interleave(2, 2).repeat_interleave(2, 3), fine], 1)
    for each in (module, folded):
        torch.testing.assert_close(each(fine, coarse), module(joined))
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in folded.modules())


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 1])
def test_towers_at_some_cells_equal_the_whole_towers(share):
    towers = [used(nn.Sequential(Conv(4, 6, 3), Conv(6, 6, 3), nn.Conv2d(6, width, 1))) for width in (1, 8)]
    x, wanted = torch.randn(3, 4, 7, 9).double(), torch.rand(3, 7, 9) < share
    for found, tower in zip(towers_at([fold(tower) for tower in towers], x, wanted), towers, strict=True):
        torch.testing.assert_close(found, tower(x).permute(0, 2, 3, 1)[wanted])
