"""Blocks on a 25 x 25 map, which is what an 800 px image gives at stride 32."""

import copy
from functools import partial

import onnxruntime
import pytest
import torch

from msyolo.nn import LEM, SIIM, MixStructureBlock, WTConv

BLOCKS = [WTConv, partial(WTConv, levels=2, basis="bior2.4"), MixStructureBlock, partial(LEM, out_channels=8), SIIM]


@pytest.fixture(params=BLOCKS)
def case(request):
    block, x = request.param(16).eval(), torch.randn(2, 16, 25, 25)
    return block, x, block(x).detach()


def test_deepcopy_and_half(case):
    block, x, expected = case
    half = copy.deepcopy(block).half()(x.half())
    assert half.dtype == torch.float16
    torch.testing.assert_close(half.float(), expected, atol=0.02, rtol=0.02)
    torch.testing.assert_close(block(x), expected)


def test_autocast(case):
    block, x, _ = case
    results = []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled):
            y = block.train()(x).float()
        gradients = torch.autograd.grad((y * x[:, :1, : y.shape[2], : y.shape[3]]).sum(), block.parameters())
        results.append((y.flatten(), torch.cat([gradient.flatten() for gradient in gradients])))
    for plain, mixed in zip(*results, strict=True):
        assert torch.cosine_similarity(plain, mixed, 0) > 0.98


@pytest.mark.filterwarnings("ignore")
def test_onnx(case, tmp_path):
    block, x, expected = case
    torch.onnx.export(block, (torch.zeros_like(x),), tmp_path / "block.onnx", input_names=["x"], dynamo=False)
    (y,) = onnxruntime.InferenceSession(tmp_path / "block.onnx").run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), expected, atol=1e-4, rtol=1e-4)
