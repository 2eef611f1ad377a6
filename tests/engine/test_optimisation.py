import copy

import pytest
import torch
from mmdet.models.layers import ExpMomentumEMA

from msyolo.engine import AutoAmpOptimWrapper, Muon, RampLR
from msyolo.engine.optim.muon import orthogonalise
from msyolo.engine.optim.precision import fast_dtype
from msyolo.models import FusedEMA


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_orthogonalise_keeps_the_singular_vectors(shape, dtype, error):
    matrices = torch.randn(3, *shape)
    u, _, vh = torch.linalg.svd(matrices, full_matrices=False)
    core = u.mT @ orthogonalise(matrices, dtype) @ vh.mT
    values = core.diagonal(dim1=1, dim2=2)
    assert values.min() > 0.6 and values.max() < 1.25
    torch.testing.assert_close(core, values.diag_embed(), atol=error, rtol=0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_muon_steps_as_torchs_muon_and_adam(layout):
    conv = torch.nn.Conv2d(8, 16, 3).to(memory_format=layout)
    start = conv.weight.detach().flatten(1).clone()
    matrix, bias = torch.nn.Parameter(start.clone()), copy.deepcopy(conv.bias)
    optimizers = [
        Muon(conv.parameters(), lr=0.02, adam_ratio=0.5, momentum=0.9, weight_decay=0.5),
        torch.optim.Muon([matrix], lr=0.02, momentum=0.9, weight_decay=0.5),
        torch.optim.Adam([bias], lr=0.01, betas=(0.9, 0.99)),
    ]
    for _ in range(3):
        conv.weight.grad, conv.bias.grad = torch.randn_like(conv.weight), torch.randn(16)
        matrix.grad, bias.grad = conv.weight.grad.flatten(1).clone(), conv.bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(conv.bias, bias)
    assert (conv.weight.flatten(1) - matrix).norm() < 0.05 * (matrix - start).norm()  # torch's is in bfloat16


def rates(steps, **arguments):
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], lr=1.0)
    scheduler, found = RampLR(optimizer, end=steps, by_epoch=False, **arguments), []
    for _ in range(steps):
        found.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return found


def test_the_rate_rises_holds_and_falls():
    expected = [0.5, 1, 1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2]
    assert rates(10, warmup=0.2, hold=0.5, final=0.2) == pytest.approx(expected)
    assert rates(1) == [1]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_every_precision_takes_the_same_step(dtype):
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    wrapper = AutoAmpOptimWrapper(torch.optim.SGD(layer.parameters(), lr=1), dtype, clip_grad={"max_norm": 1})
    with wrapper.optim_context(layer):
        y = layer(torch.full((1, 1), 0.25))
    wrapper.update_params(y.float().sum() / 2)
    assert y.dtype == getattr(torch, dtype) and layer.weight.item() == 0.875


def test_the_loss_scale_survives_a_resume():
    weight = torch.nn.Parameter(torch.ones(()))
    stopped, resumed = (AutoAmpOptimWrapper(torch.optim.SGD([weight]), "float16") for _ in range(2))
    stopped.update_params(weight * torch.inf)
    resumed.load_state_dict(stopped.state_dict())
    assert (weight.item(), resumed.scaler.get_scale()) == (1, 2**15)  # the step is skipped, and the scale halved


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_uses_bfloat16_only_in_hardware(native, dtype, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert fast_dtype(torch.device("cpu")) == dtype


def test_the_fused_average_is_mmdetections():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    ours, theirs = (kind(model, momentum=0.1, gamma=3, update_buffers=True) for kind in (FusedEMA, ExpMomentumEMA))
    for _ in range(4):
        model(torch.randn(3, 2))
        torch.nn.init.normal_(model[0].weight)
        ours.update_parameters(model)
        theirs.update_parameters(model)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_orthogonalise_is_five_newton_schulz_steps_on_a_gradient_of_low_rank_too():
    matrices = torch.randn(2, 32, 3) @ torch.randn(2, 3, 90) + torch.randn(2, 32, 90) * torch.tensor([[[0.0]], [[0.1]]])
    x = (matrices / torch.linalg.matrix_norm(matrices, keepdim=True)).double()
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
    torch.testing.assert_close(orthogonalise(matrices), x.float(), atol=2e-3, rtol=0)


@pytest.mark.parametrize(("name", "step"), [("yolo11-n-obb_dior-r", 2), ("msyolo11-n-rtmdet-r_dior-r", 1)])
def test_accumulated_gradients_add_up_where_the_loss_grows_with_the_batch(build, name, step):
    weight, model = torch.nn.Parameter(torch.zeros(())), build(name)
    wrapper = AutoAmpOptimWrapper(torch.optim.SGD([weight], lr=1), "float32", accumulative_counts=2)
    for _ in range(2):
        with wrapper.optim_context(model):
            loss = -weight
        wrapper.update_params(loss)
    assert weight.item() == step


def test_a_run_shorter_than_its_least_warm_up_never_reaches_the_rate():
    assert rates(4, min_warmup=100, hold=1) == pytest.approx([0.01, 0.02, 0.03, 0.04])


@pytest.mark.parametrize(("given", "used"), [("bfloat16", "bfloat16"), ("float16", "float32"), ("float32", "float32")])
def test_muon_leaves_float32_only_in_a_bfloat16_run(given, used):
    wrapper = AutoAmpOptimWrapper(Muon(torch.nn.Conv2d(8, 8, 1).parameters()), dtype=given)
    assert wrapper.optimizer.dtype == getattr(torch, used)
