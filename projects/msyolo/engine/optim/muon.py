"""The short recipe's optimiser: Muon (Jordan et al. 2024) for convolutions, and Adam for the rest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from msyolo.registry import OPTIMIZERS

_BETA2, _EPSILON = 0.99, 1e-8


def orthogonalise(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Move every singular value of (N, rows, columns) `matrices` near 1, with five Newton-Schulz steps.

    The steps leave errors of up to 30% by design, so bfloat16 will do as their `dtype`.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    x = (matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)).to(dtype)
    for _ in range(5):
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.to(matrices.dtype)


class _Stacks:
    """Filters in one flat buffer, which a few calls orthogonalise whatever their number.

    `views` lie in the buffer as the weights lie in memory. A filter's matrix has a row for each output, and is turned
    so that its shorter side comes first. Rows and columns of zeros change no result, so on an accelerator, where a
    launch costs more than arithmetic, matrices of about the same height are padded into one stack.
    """

    def __init__(self, weights: Sequence[Tensor], padded: bool) -> None:
        count, device = sum(weight.numel() for weight in weights), weights[0].device
        self._buffer = weights[0].new_zeros(count + 1)  # padding reads the zero at the end
        self.views: list[Tensor] = []
        positions, start, groups = torch.arange(count, dtype=torch.int32), 0, defaultdict(list)
        for weight in weights:
            self.views.append(self._buffer.as_strided(weight.shape, weight.stride(), start))
            matrix = positions.as_strided(weight.shape, weight.stride(), start).permute(0, 2, 3, 1).flatten(1)
            matrix = matrix.T if len(matrix) > matrix.shape[1] else matrix
            groups[(len(matrix) - 1).bit_length() if padded else matrix.shape].append(matrix)
            start += weight.numel()
        stacks = []
        for group in groups.values():
            rows, columns = (max(matrix.shape[axis] for matrix in group) for axis in (0, 1))
            margins = ((0, columns - matrix.shape[1], 0, rows - len(matrix)) for matrix in group)
            stacks.append(torch.stack([F.pad(*pair, value=count) for pair in zip(group, margins, strict=True)]))
        sources = torch.cat([stack.flatten() for stack in stacks])
        self._shapes = [stack.shape for stack in stacks]
        self._sources, self._returns = sources.to(device), sources.argsort()[:count].int().to(device)

    def orthogonalise(self, dtype: torch.dtype) -> None:
        """Replace what `views` hold."""
        parts = self._buffer.index_select(0, self._sources).split([shape.numel() for shape in self._shapes])
        done = [orthogonalise(stack, dtype).flatten() for stack in map(Tensor.view, parts, self._shapes, strict=True)]
        torch.index_select(torch.cat(done), 0, self._returns, out=self._buffer[:-1])


@OPTIMIZERS.register_module()
class Muon(torch.optim.Optimizer):
    """Step each dense convolution along its orthogonalised Nesterov momentum, which needs far fewer steps than SGD.

    Biases, norms, linear maps and filters with under eight inputs or outputs take Adam steps, with no weight decay.
    `torch.optim.Muon` takes only 2-D weights, and iterates in bfloat16 even on a CPU that emulates it.

    Args:
        lr: Muon's rate.
        adam_ratio: Adam's rate as a share of `lr`.
        linear_ratio: The same for linear maps. These are attention's projections, where larger steps drive the logits
            apart, and HFDSA's cost grows with their range.
        weight_decay: Decoupled, as in AdamW.

    Attributes:
        dtype: That of the orthogonalising steps. `AutoAmpOptimWrapper` lowers it when it trains in bfloat16.
    """

    dtype = torch.float32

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
        self._stacks: dict[int, tuple[list[int], _Stacks]] = {}  # for each group, its latest weights' ids and stacks

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for number, group in enumerate(self.param_groups):
            dense: list[Tensor] = []
            rest: list[Tensor] = []
            for weight in group["params"]:
                if weight.grad is not None:
                    (dense if weight.dim() == 4 and min(weight.shape[:2]) >= 8 else rest).append(weight)
            if dense:
                if self._stacks.get(number, [None])[0] != (ids := list(map(id, dense))):
                    self._stacks[number] = ids, _Stacks(dense, padded=not dense[0].is_cpu)
                self._muon(dense, self._stacks[number][1], group)
            if rest:
                self._adam(rest, group)

    def _states(self, weights: list[Any], key: str) -> list[Tensor]:
        for weight in weights:
            if key not in self.state[weight]:
                self.state[weight][key] = torch.zeros_like(weight)
        return [self.state[weight][key] for weight in weights]

    def _muon(self, weights: list[Any], stacks: _Stacks, group: dict[str, Any]) -> None:
        grads, momenta = [weight.grad for weight in weights], self._states(weights, "momentum")
        torch._foreach_lerp_(momenta, grads, 1 - group["momentum"])
        torch._foreach_copy_(stacks.views, grads)
        torch._foreach_lerp_(stacks.views, momenta, group["momentum"])
        stacks.orthogonalise(self.dtype)
        rates = [group["lr"] * max(1, len(weight) ** 2 / weight.numel()) ** 0.5 for weight in weights]
        torch._foreach_mul_(stacks.views, rates)
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(weights, stacks.views)

    def _adam(self, weights: list[Any], group: dict[str, Any]) -> None:
        """PyTorch's own keeps each weight's step in a tensor, which it reads and writes one by one."""
        grads, means, squares = (
            [each.grad for each in weights],
            self._states(weights, "mean"),
            self._states(weights, "square"),
        )
        rates, corrections = [], []
        for weight in weights:
            step = self.state[weight]["step"] = int(self.state[weight].get("step", 0)) + 1
            ratio = group["linear_ratio" if weight.dim() == 2 else "adam_ratio"]
            rates.append(-group["lr"] * ratio / (1 - group["momentum"] ** step))
            corrections.append((1 - _BETA2**step) ** 0.5)
        torch._foreach_lerp_(means, grads, 1 - group["momentum"])
        torch._foreach_mul_(squares, _BETA2)
        torch._foreach_addcmul_(squares, grads, grads, 1 - _BETA2)
        spreads = torch._foreach_sqrt(squares)
        torch._foreach_div_(spreads, corrections)
        torch._foreach_add_(spreads, _EPSILON)
        torch._foreach_addcdiv_(weights, means, spreads, rates)
