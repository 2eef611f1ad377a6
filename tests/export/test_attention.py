import numpy as np
import pytest
import torch

from msyolo.export.attention import attention_graph
from msyolo.export.offline import import_onnxruntime
from msyolo.inference.backends.runtimes import open_graph

LOG_DECAY = np.log([0.5, 0.875, 1.0], dtype=np.float32)


@pytest.fixture(scope="module", params=["onnxruntime", "openvino"])
def check(request):
    session = open_graph(attention_graph(), request.param, "float32")

    def check(q, k, v):
        where = torch.cartesian_prod(*map(torch.arange, q.shape[2:])).double()
        bias = torch.cdist(where, where, p=1) * torch.from_numpy(LOG_DECAY).double()[:, None, None]
        rows, columns, values = (x.double().flatten(2)[..., None] for x in (q, k, v))
        expected = ((rows * columns.mT + bias).softmax(3) @ values).view(q.shape).numpy()
        (found,) = session(q.numpy(), k.numpy(), v.numpy(), LOG_DECAY)
        assert abs(found - expected).max() <= 1e-4 * v.abs().max()

    return check


@pytest.mark.parametrize("spread", [0.01, 0.4, 1.2, 2.2, 6])
def test_normal_inputs_of_growing_range(check, spread):
    q, k, v = torch.randn(3, 1, 3, 26, 30)
    check(q * spread, k * spread, v)


@pytest.mark.parametrize("offset", [0, -7, 60])
def test_one_outlying_key_on_a_long_map_where_the_decay_underflows(check, offset):
    q, v = torch.rand(2, 1, 3, 3, 200)
    k = torch.zeros_like(q)
    k[..., 0, 0] = 6
    check(4 * q - 2 + offset, k, v - 0.5)


@pytest.mark.parametrize("constant", [0, 1])
def test_constant_queries_or_keys(check, constant):
    inputs = torch.randn(3, 1, 3, 26, 30)
    inputs[constant] = 0.7
    check(*inputs)


def test_queries_that_lie_on_the_nodes(check):
    _, k, v = torch.rand(3, 1, 3, 26, 30)
    spots = torch.cat([torch.tensor([-1.0, 1.0]), ((torch.arange(12).double() + 0.5) * torch.pi / 12).cos().float()])
    check(spots[torch.randint(14, v.shape)], 5.9 * k, v)


@pytest.mark.parametrize("size", [(1, 1), (4, 5)])
def test_tiny_maps(check, size):
    check(*torch.randn(3, 1, 3, *size))


def test_a_large_map_takes_one_step_of_interpolation_and_no_softmax(tmp_path):
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "steps")
    session = onnxruntime.InferenceSession(attention_graph(), options)
    maps = np.random.rand(3, 1, 3, 160, 160).astype(np.float32)
    session.run(None, {**dict(zip("qkv", maps, strict=True)), "log_decay": LOG_DECAY})
    steps = (tmp_path / session.end_profiling()).read_text()
    assert steps.count('"MatMul"') == 4 and '"Softmax"' not in steps
