"""The short recipe's optimiser: Muon (Jordan et al. 2024) for convolutions, and Adam for the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from msyolo.registry import OPTIMIZERS


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of (N, rows, columns) `matrices` near 1, with five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x


def _as_matrix(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)


@OPTIMIZERS.register_module()
class Muon(torch.optim.Optimizer):
    """Step each dense convolution along its orthogonalised Nesterov momentum, which needs far fewer steps than SGD.

    Biases, norms, linear maps and filters with under eight inputs or outputs take Adam steps, with no weight decay.
    `torch.optim.Muon` takes only 2-D weights, and iterates in bfloat16, which is slow on most CPUs.

    Args:
        lr: Muon's rate.
        adam_ratio: Adam's rate as a share of `lr`.
        linear_ratio: The same for linear maps. These are attention's projections, where larger steps drive the logits
            apart, and HFDSA's cost grows with their range.
        weight_decay: Decoupled, as in AdamW.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 0.02,
        adam_ratio: float = 0.4,
        linear_ratio: float = 0.1,
        momentum: float = 0.9,
        weight_decay: float = 0.05,
    ) -> None:
        rates = {"lr": lr, "adam_ratio": adam_ratio, "linear_ratio": linear_ratio}
        super().__init__(params, {**rates, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
            rest: list[Tensor] = []
            for weight in group["params"]:
                if weight.grad is not None:
                    dense = weight.dim() == 4 and min(weight.shape[:2]) >= 8
                    (by_shape[weight.shape] if dense else rest).append(weight)
            for weights in by_shape.values():
                self._muon(weights, group)
            self._adam([weight for weight in rest if weight.dim() == 2], group, group["linear_ratio"])
            self._adam([weight for weight in rest if weight.dim() != 2], group, group["adam_ratio"])

    def _muon(self, weights: list[Any], group: dict[str, Any]) -> None:
        directions = []
        for weight in weights:
            state = self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(weight)
            state["momentum"].lerp_(weight.grad, 1 - group["momentum"])
            directions.append(_as_matrix(weight.grad.lerp(state["momentum"], group["momentum"])))
        rows, columns = directions[0].shape
        rate = group["lr"] * max(1, rows / columns) ** 0.5
        for weight, update in zip(weights, orthogonalise(torch.stack(directions)), strict=True):
            laid_out = weight.permute(0, 2, 3, 1)
            laid_out.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.reshape(laid_out.shape), alpha=rate)

    def _adam(self, weights: list[Any], group: dict[str, Any], ratio: float) -> None:
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                state.update(mean=torch.zeros_like(weight), square=torch.zeros_like(weight), step=torch.zeros(()))
        means, squares, steps = ([state[key] for state in states] for key in ("mean", "square", "step"))
        grads = [weight.grad for weight in weights]
        rate = group["lr"] * ratio
        options: dict[str, Any] = {"amsgrad": False, "maximize": False, "weight_decay": 0, "eps": 1e-8, "foreach": True}
        adam(weights, grads, means, squares, [], steps, lr=rate, beta1=group["momentum"], beta2=0.99, **options)
