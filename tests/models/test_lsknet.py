import pytest
import torch
import torch.nn.functional as F

from msyolo.errors import UserError
from msyolo.models.baselines.lsknet import LSKBlock, LSKNet


@torch.no_grad()
def test_lsk_block_equals_its_equations():
    block, x = LSKBlock(8, 4, 0.1, 0.1).eval(), torch.randn(2, 8, 25, 27)
    for scale in (block.attention_scale, block.mlp_scale):
        assert scale.weight.eq(0.01).all()
        scale.weight.normal_()
    block.norm.running_mean.normal_()
    (enter, _, unit, leave), (norm, widen, depthwise, _, _, narrow, _) = block.attention, block.mlp

    u = F.gelu(enter(block.norm(x)))
    a = F.conv2d(u, unit.near.weight, unit.near.bias, padding=2, groups=8)
    b = F.conv2d(a, unit.far.weight, unit.far.bias, padding=9, dilation=3, groups=8)
    a, b = unit.reduce_near(a), unit.reduce_far(b)
    pooled = torch.stack([(a.mean(1) + b.mean(1)) / 2, torch.maximum(a, b).max(1).values], 1)
    first, second = unit.select(pooled).sigmoid().split(1, 1)
    attention = leave(u * unit.expand(first * a + second * b)) + block.norm(x)
    y = x + block.attention_scale.weight[:, None, None] * attention
    y = y + block.mlp_scale.weight[:, None, None] * narrow(F.gelu(depthwise(widen(norm(y)))))
    torch.testing.assert_close(block(x), y, atol=1e-4, rtol=1e-4)


def test_lsknet_takes_the_usual_backbone_arguments():
    small = dict(widths=(8, 16, 24, 32), depths=(1, 1, 2, 1))
    backbone = LSKNet(**small, out_indices=(1, 3), frozen_stages=1, norm_eval=True).train()
    with torch.autocast("cpu", torch.bfloat16):
        maps = backbone(torch.randn(2, 3, 64, 96))
    assert [tuple(each.shape[1:]) for each in maps] == [(16, 8, 12), (32, 2, 3)]
    assert (backbone.out_channels, backbone.strides) == ([16, 32], [8, 32])
    sum(each.float().square().sum() for each in maps).backward()
    for name, parameter in backbone.named_parameters():
        assert (parameter.grad is None) == name.startswith(("stem", "stages.0"))
    assert not any(each.training for each in backbone.modules() if isinstance(each, torch.nn.BatchNorm2d))
    rates = [each.drop_path.drop_prob for each in backbone.modules() if isinstance(each, LSKBlock)]
    assert rates == pytest.approx([0, 0.025, 0.05, 0.075, 0.1])
    with pytest.raises(UserError, match="four widths"):
        LSKNet(depths=(2, 2, 4))


def test_size(build):
    model = build("lsknet-s")
    assert sum(parameter.numel() for parameter in model.parameters()) / 1e6 == pytest.approx(31.0, rel=0.01)
    assert sum(parameter.numel() for parameter in model.backbone.parameters()) == 13_840_892
