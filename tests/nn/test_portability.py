"""Blocks on a 25 x 25 map, which is what an 800 px image gives at stride 32."""

import copy

import onnxruntime
import pytest
import torch


@pytest.fixture
def case(block):
    x = torch.randn(2, 16, 25, 25)
    return block.eval(), x, block(x).detach()


def test_deepcopy_and_half(case):
    block, x, expected = case
    half = copy.deepcopy(block).half()(x.half())
    assert half.dtype == torch.float16
    torch.testing.assert_close(half.float(), expected, atol=0.02, rtol=0.02)
    torch.testing.assert_close(block(x), expected)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_autocast(training_agreement, layout):
    assert training_agreement("cpu", torch.bfloat16, layout) > 0.98


@pytest.mark.filterwarnings("ignore")
def test_onnx(case, tmp_path):
    block, x, expected = case
    torch.onnx.export(block, (torch.zeros_like(x),), tmp_path / "block.onnx", input_names=["x"], dynamo=False)
    (y,) = onnxruntime.InferenceSession(tmp_path / "block.onnx").run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), expected, atol=1e-4, rtol=1e-4)
