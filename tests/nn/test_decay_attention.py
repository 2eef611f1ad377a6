import pytest
import torch

from msyolo.nn import decay_attention as module
from msyolo.nn.decay_attention import decay_attention

LOG_DECAY = torch.tensor([0.5, 0.875, 1.0]).log()


def softmax(q, k, v):
    where = torch.cartesian_prod(*map(torch.arange, q.shape[2:])).double()
    bias = torch.cdist(where, where, p=1) * LOG_DECAY.double()[:, None, None]
    rows, columns, values = (x.double().flatten(2)[..., None] for x in (q, k, v))
    return ((rows * columns.mT + bias).softmax(3) @ values).view(q.shape)


def assert_accurate(q, k, v):
    inputs = [x.requires_grad_() for x in (q, k, v)]
    ours, theirs = decay_attention(*inputs, LOG_DECAY), softmax(*inputs)
    assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max()
    direction = torch.randn_like(ours)
    for a, b in zip(*(torch.autograd.grad((y * direction).sum(), inputs) for y in (ours, theirs)), strict=True):
        assert (a - b).abs().max() <= 2e-3 * b.abs().max() + 1e-5


@pytest.fixture
def no_softmax(monkeypatch):
    monkeypatch.setattr(module, "_exact", lambda *_: pytest.fail("the N x N path ran"))


@pytest.mark.parametrize("spread", [0.01, 0.4, 1.2, 2.4])
@pytest.mark.usefixtures("no_softmax")
def test_normal_inputs_of_growing_range(spread):
    q, k, v = torch.randn(3, 1, 3, 30, 34)
    assert_accurate(q * spread, k * spread, v.clone())


@pytest.mark.parametrize("offset", [0, 8, 60])
@pytest.mark.usefixtures("no_softmax")
def test_one_outlying_key_on_a_long_map_where_the_decay_underflows(offset):
    q, v = torch.rand(2, 1, 3, 3, 200)
    k = torch.zeros_like(q)
    k[..., 0, 0] = 6
    assert_accurate(4 * q - 2 + offset, k, v - 0.5)


@pytest.mark.usefixtures("no_softmax")
@pytest.mark.parametrize("constant", [0, 1])
def test_constant_queries_or_keys(constant):
    inputs = [torch.randn(1, 3, 12, 12) for _ in range(3)]
    inputs[constant].fill_(0.7)
    assert_accurate(*inputs)


@pytest.mark.parametrize(("size", "spread"), [((1, 1), 1), ((4, 5), 1), ((12, 9), 8)])
def test_small_maps_and_huge_ranges_take_the_chunked_softmax(size, spread, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK", 1000)
    q, k, v = torch.randn(3, 2, 3, *size)
    assert_accurate(q * spread, k * spread, v.clone())


def test_memory_is_linear_in_the_map(largest):
    with largest:
        decay_attention(*torch.rand(3, 1, 3, 80, 80), LOG_DECAY)
    assert largest.bytes <= 4 * 24 * 3 * 80 * 80


def test_nan_comes_out_as_nan():
    q = torch.full((1, 3, 10, 10), torch.nan)
    assert decay_attention(q, q, q, LOG_DECAY).isnan().all()
