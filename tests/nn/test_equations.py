"""Each block against a literal transcription of its equations, in value and gradient, on an odd map."""

import pytest
import pywt
import torch
import torch.nn.functional as F

from msyolo import nn as blocks

HAAR = torch.tensor([[[1, 1], [1, 1]], [[1, -1], [1, -1]], [[1, 1], [-1, -1]], [[1, -1], [-1, 1]]]).double() / 2


def bank(basis, inverse):
    if basis == "haar":
        return HAAR
    wavelet = pywt.Wavelet(basis)
    pair = (wavelet.rec_lo, wavelet.rec_hi) if inverse else (wavelet.dec_lo[::-1], wavelet.dec_hi[::-1])
    low, high = torch.tensor(pair, dtype=torch.float64)
    return torch.stack([low.outer(low), low.outer(high), high.outer(low), high.outer(high)])


def wt(x, basis="haar"):
    filters = bank(basis, inverse=False)[:, None]
    x = F.pad(x, (0, x.shape[3] % 2, 0, x.shape[2] % 2))
    y = F.conv2d(x.flatten(0, 1)[:, None], filters, stride=2, padding=filters.shape[-1] // 2 - 1)
    return y.unflatten(0, x.shape[:2]).unbind(2)


def iwt(bands, basis):
    filters = bank(basis, inverse=True)[:, None]
    y = F.conv_transpose2d(torch.stack(bands, 2).flatten(0, 1), filters, stride=2, padding=filters.shape[-1] // 2 - 1)
    return y[:, 0].unflatten(0, bands[0].shape[:2])


def conv(layer, x, size, dilation=1, groups=1):
    assert layer.weight.shape[2:] == (size, size)
    return F.conv2d(x, layer.weight, layer.bias, 1, dilation * (size // 2), dilation, groups)


def depthwise(layer, x, size, dilation=1):
    return conv(layer, x, size, dilation, groups=x.shape[1])


def norm(layer, x):
    mean, variance = x.mean((0, 2, 3), keepdim=True), x.var((0, 2, 3), correction=0, keepdim=True)
    return (x - mean) / (variance + 1e-3).sqrt() * layer.weight[:, None, None] + layer.bias[:, None, None]


def unit(block, x, size, act=F.silu, groups=1):
    return act(norm(block.bn, conv(block.conv, x, size, groups=groups)))


def mlp(layers, x):
    return conv(layers[2], F.gelu(conv(layers[0], x, 1)), 1)


def same(x):
    return x


def wtconv(block, x):
    basis = block.transform.basis

    def scaled(part, y):
        return depthwise(part.conv, y, 5) * part.scale[:, None, None]

    def z(level, ll):
        if level == len(block.levels):
            return 0
        bands = wt(ll, basis)  # (6)
        y_ll, *y_h = scaled(block.levels[level], torch.cat(bands, 1)).chunk(4, 1)  # (7)
        return iwt([y_ll + z(level + 1, bands[0]), *y_h], basis)[..., : ll.shape[2], : ll.shape[3]]  # (8)

    return scaled(block.base, x) + z(0, x)


def msplck(block, x):
    x2 = conv(block.dense, conv(block.pointwise, norm(block.norm, x), 1), 5)  # (9), (10)
    x3 = torch.cat([depthwise(layer, x2, size, 3) for layer, size in zip(block.dilated, (7, 5, 3), strict=True)], 1)
    return x + mlp(block.mlp, x3)  # (11)


def epa(block, x):
    x_hat = norm(block.norm, x)  # (12)
    pf_s = conv(block.value[1], conv(block.value[0], x_hat, 1), 3)  # (13)
    f_s = pf_s * conv(block.value_gate, x_hat, 1).sigmoid()  # (14), (15)
    f_p = x_hat * mlp(block.pixel_gate, x_hat).sigmoid()  # (16), (17)
    f_c = x_hat * mlp(block.channel_gate, F.adaptive_avg_pool2d(x_hat, 1)).sigmoid()  # (18), (19)
    return x + mlp(block.mlp, torch.cat([f_s, f_c, f_p], 1))  # (20), (21)


def fs(x):
    padded, (height, width) = F.pad(x, (1, 1, 1, 1)), x.shape[2:]
    moves = [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]
    groups = zip(padded.chunk(8, 1), moves, strict=True)
    return torch.cat([group[..., 1 - dy :, 1 - dx :][..., :height, :width] for group, (dy, dx) in groups], 1)


def lem(block, x, keep_hh=False):
    ll, lh, hl, hh = wt(x)
    return unit(block.mix, torch.cat([ll + 0.2 * fs(ll), lh, hl, *[hh] * keep_hh], 1), 1)


def hfdsa(block, x, decay=True, haar=True):
    low = wt(x)[0] if haar else x
    tokens = F.layer_norm(low.flatten(2).mT, [x.shape[1]], block.norm.weight, block.norm.bias, 1e-6)
    q, k, v = (tokens @ layer.weight.T + layer.bias for layer in (block.query, block.key, block.value))
    where = torch.cartesian_prod(*map(torch.arange, low.shape[2:])).double()
    distance = torch.cdist(where, where, p=1)
    heads = []
    for m in range(x.shape[1]):
        g = torch.tensor(1 - 2 ** (-1 - 2 * m) if decay else 1, dtype=torch.float64)
        heads.append((q[:, :, m, None] * k[:, None, :, m] + distance * g.log()).softmax(2) @ v[:, :, m, None])
    y = torch.cat(heads, 2) + depthwise(block.local, v.mT.reshape(low.shape), 5).flatten(2).mT
    y = (y @ block.project.weight.T + block.project.bias).mT.reshape(low.shape)
    return unit(block.smooth, F.interpolate(y, x.shape[2:], mode="bilinear", align_corners=False), 3, F.relu)


def gsconv(block, x, size, act=F.silu):
    dense = unit(block.dense, x, size, act)
    both = torch.cat([dense, unit(block.depthwise, dense, 5, act, groups=dense.shape[1])], 1)
    return torch.cat([both[:, 0::2], both[:, 1::2]], 1)


def gb(block, x):
    return gsconv(block.expand, gsconv(block.reduce, x, 1), 3, same) + unit(block.shortcut, x, 1, same)


def siim(block, x, attention=True, **switches):
    e1, e2, e3, e4 = unit(block.widen, x, 3).chunk(4, 1)
    e5 = hfdsa(block.attention, e1, **switches) if attention else unit(block.attention, e1, 3)
    i3 = torch.cat([e5, gb(block.gb, e2 * e5)], 1)
    i4 = i3 + unit(block.first_mix, fs(torch.cat([e1, e2], 1)), 1)
    i5 = torch.cat([e3, e4], 1)
    i6 = block.a * unit(block.second_mix, fs(i5 + i4), 1) + block.b * i5
    return unit(block.merge, torch.cat([i6, i4], 1), 1)


def c2siim(block, x, **switches):
    a, b = unit(block.enter, x, 1).chunk(2, 1)
    c = siim(block.units[0], b, **switches)
    return unit(block.merge, torch.cat([a, b, c, siim(block.units[1], c, **switches)], 1), 1)


SWITCHES = [{}, {"decay": False}, {"haar": False}]
CASES = [
    *((blocks.WTConv, (16, 5, 1, basis), wtconv, {}) for basis in blocks.BASES),
    (blocks.WTConv, (16, 5, 3), wtconv, {}),
    (blocks.MSPLCK, (16,), msplck, {}),
    (blocks.EPA, (16,), epa, {}),
    (blocks.MixStructureBlock, (16,), lambda block, x: epa(block.epa, msplck(block.msplck, x)), {}),
    (blocks.FeatureShift, (16,), lambda _, x: fs(x), {}),
    (blocks.LEM, (16, 24), lem, {}),
    (blocks.LEM, (16, 24), lem, {"keep_hh": True}),
    *((blocks.HFDSA, (16,), hfdsa, switches) for switches in SWITCHES),
    (blocks.GSConv, (16, 12, 3), lambda block, x: gsconv(block, x, 3), {}),
    (blocks.GSBottleneck, (16,), gb, {}),
    (blocks.SIIM, (16,), siim, {}),
    *((blocks.C2SIIM, (16, 32, 2), c2siim, switches) for switches in [*SWITCHES, {"attention": False}]),
]


@pytest.mark.parametrize(("kind", "arguments", "literal", "switches"), CASES)
def test_value_and_gradient(kind, arguments, literal, switches):
    block = kind(*arguments, **switches).double()
    with torch.no_grad():
        for parameter in block.parameters():  # off their start, where a missing scale or bias would not show
            parameter.add_(0.1 * torch.randn_like(parameter))
    x = torch.randn(2, 16, 17, 18, dtype=torch.float64).contiguous(memory_format=torch.channels_last).requires_grad_()
    ours, theirs = block(x), literal(block, x, **switches)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)
    direction, inputs = torch.randn_like(ours), [x, *block.parameters()]
    for a, b in zip(*(torch.autograd.grad(y, inputs, direction) for y in (ours, theirs)), strict=True):
        torch.testing.assert_close(a, b, atol=1e-4 * max(float(b.abs().max()), 1), rtol=0)


def test_starting_values():
    wt_block, siim_block = blocks.WTConv(8), blocks.SIIM(128)
    assert wt_block.base.scale.eq(1).all() and wt_block.levels[0].scale.eq(0.1).all()
    assert siim_block.a == siim_block.b == 1
    assert siim_block.attention.key.weight.std().item() == pytest.approx(2**-2.5 / 8, rel=0.05)


def test_dilated_filters_give_the_same_in_evaluation():
    block, x = blocks.MSPLCK(8).dilated[0], torch.randn(2, 8, 9, 11)
    torch.testing.assert_close(block.eval()(x), depthwise(block, x, 7, 3))
