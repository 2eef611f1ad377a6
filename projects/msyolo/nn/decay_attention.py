"""Attention with heads of width 1 and a distance decay, in time linear in the number of positions.

At position i, a head returns the mean of V weighted by exp(Q_i K_j) g^d(i, j), where d is the Manhattan distance.
Two facts remove the N x N matrix. The decay separates into a row matrix and a column matrix. And Q_i is one number,
so the two sums behind the mean are needed only at a few values t, between which they are interpolated.

A head's range of Q is cut into pieces on which |(Q - centre) K| <= SPAN, once K is centred. On such a piece,
interpolation at 12 Chebyshev nodes or fewer gives every single weight exp(Q K) to a relative error under 2e-5, whatever
the data. Only pieces that hold a query are computed, so a head pays for its own ranges and an outlier costs one piece.
"""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

_TOLERANCE = 2e-5
SPAN = 3.0
# The decay g^d underflows on large maps. The lost terms are negligible while max|t| range(K) stays under these.
FLOAT32_REACH = 60.0
_FLOAT64_REACH = 600.0
_CHUNK = 2**22
"""Attention weights that the exact path holds at once."""


def decay_attention(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
    """Attend over maps `q`, `k` and `v`, each (B, heads, H, W), with ln(g) for each head in `log_decay`.

    The result is within 1e-4 of the softmax, relative to the largest |V|. It is computed in float32 or better.
    """
    shape, dtype = v.shape, v.dtype
    work = torch.promote_types(dtype, torch.float32)
    q, k, v = (x.to(work).flatten(0, 1).contiguous() for x in (q, k, v))
    log_decay = log_decay.to(work).repeat(shape[0])
    # A traced graph would keep one input's pieces for all inputs.
    attend = _exact if torch.jit.is_tracing() or torch.compiler.is_exporting() else _cheapest
    with torch.autocast(q.device.type, enabled=False):
        return attend(q, k, v, log_decay).reshape(shape).to(dtype)


class DecayAttention(nn.Module):
    """`decay_attention` in which head m has g = 1 - 2^(-1 - 2m), or with `decay` off, g = 1."""

    log_decay: Tensor

    def __init__(self, heads: int, decay: bool = True) -> None:
        super().__init__()
        log_decay = torch.log1p(-(2.0 ** (-1 - 2 * torch.arange(heads))))
        self.register_buffer("log_decay", log_decay if decay else torch.zeros(heads), persistent=False)

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return decay_attention(q, k, v, self.log_decay)


def _distances(size: int, like: Tensor) -> Tensor:
    steps = torch.arange(size, dtype=like.dtype, device=like.device)
    return (steps[:, None] - steps).abs()


def _exact(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
    """The softmax itself on (maps, H, W), a few query rows at a time."""
    maps, height, width = map(int, q.shape)
    rows = _distances(height, q) * log_decay[:, None, None]
    columns = _distances(width, q) * log_decay[:, None, None]

    def attend(queries: Tensor, query_rows: Tensor) -> Tensor:
        bias = query_rows[:, :, None, :, None] + columns[:, None, :, None, :]
        logits = queries.reshape(maps, -1, 1) * k.reshape(maps, 1, -1) + bias.reshape(maps, -1, height * width)
        return (logits.softmax(2) @ v.reshape(maps, -1, 1)).reshape(maps, -1, width)

    step = min(max(1, _CHUNK // (maps * height * width * width)), height)
    chunks = zip(q.split(step, 1), rows.split(step, 1), strict=True)
    if step < height and q.requires_grad:
        return torch.cat([checkpoint(attend, *chunk, use_reentrant=False) for chunk in chunks], 1)
    return torch.cat([attend(*chunk) for chunk in chunks], 1)


def _cheapest(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
    """Interpolate on (maps, H, W), unless the map is so small or the ranges so wide that the softmax is better."""
    maps, height, width = q.shape
    k_low, k_high = (x[:, None, None] for x in k.detach().flatten(1).aminmax(dim=1))
    q_low, q_high = (x[:, None, None] for x in q.detach().flatten(1).aminmax(dim=1))
    reach = float((torch.maximum(-q_low, q_high) * (k_high - k_low)).max())
    if not reach <= _FLOAT64_REACH:  # also when an input is not finite
        return _exact(q, k, v, log_decay)

    counts = ((q_high - q_low) * (k_high - k_low) / (4 * SPAN)).ceil().clamp(min=1)
    # A floor on the width keeps the gradient for Q accurate where Q is nearly constant.
    radius = torch.maximum((q_high - q_low) / (2 * counts), 1 / (k_high - k_low).clamp(min=1))
    piece = torch.minimum(((q.detach() - q_low) / (2 * radius)).floor(), counts - 1)
    slots = int(counts.max())
    slot = piece.long() + slots * torch.arange(maps, device=q.device)[:, None, None]
    occupied = torch.bincount(slot.flatten(), minlength=maps * slots) > 0
    used = occupied.nonzero()[:, 0]
    node_count = nodes_needed(float((radius * (k_high - k_low)).max()) / 2)
    if 3 * node_count * len(used) > maps * height * width:
        return _exact(q, k, v, log_decay)

    if reach > FLOAT32_REACH:
        q, k, v, log_decay = q.double(), k.double(), v.double(), log_decay.double()
    owner = used // slots
    angles = (torch.arange(node_count, dtype=q.dtype, device=q.device) + 0.5) * (math.pi / node_count)
    nodes = q_low[owner, 0] + radius[owner, 0] * (2 * (used % slots)[:, None] + 1 + angles.cos())
    sums = _decayed_sums(nodes, (k - (k_low + k_high) / 2)[owner], v[owner], log_decay[owner])
    if len(used) > maps:
        index = (occupied.cumsum(0) - 1)[slot]
        sums = sums.gather(0, index[:, :, None, None, :].expand(-1, -1, 2, node_count, -1))
    weights = _interpolation_weights((q - q_low) / radius - (2 * piece + 1), angles)
    numerator, denominator = (sums * weights[:, :, None]).sum(3).unbind(2)
    return numerator / denominator


def nodes_needed(span: float) -> int:
    """Nodes for exp(span x) on [-1, 1]. The error is about its first dropped Chebyshev term, against exp(-span)."""
    return next(
        m for m in itertools.count(7) if 2.5 * math.exp(span) * (span / 2) ** m < _TOLERANCE * math.factorial(m)
    )


def _decayed_sums(nodes: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
    """decay(exp(t K) V) and decay(exp(t K)) for each t in `nodes` (P, M), on maps (P, H, W); (P, H, 2, M, W)."""
    pieces, height, width = k.shape
    weights = (nodes[:, None, :, None] * k[:, :, None]).exp()
    terms = torch.stack([weights * v[:, :, None], weights], 2)
    rows = (_distances(height, k) * log_decay[:, None, None]).exp()
    columns = (_distances(width, k) * log_decay[:, None, None]).exp()
    return ((rows @ terms.view(pieces, height, -1)).view(pieces, -1, width) @ columns).view_as(terms)


def _interpolation_weights(x: Tensor, angles: Tensor) -> Tensor:
    """The weight of each node cos(angles) for points `x` (maps, H, W) in [-1, 1]; (maps, H, M, W).

    The Chebyshev recurrence has no pole at the nodes, unlike the barycentric formula, so its gradient is safe.
    """
    polynomials, twice = [torch.ones_like(x), x], 2 * x
    while len(polynomials) < len(angles):
        polynomials.append(twice * polynomials[-1] - polynomials[-2])
    to_nodes = (angles[:, None] * torch.arange(len(angles), device=x.device)).cos() * (2 / len(angles))
    to_nodes[:, 0] /= 2
    return torch.tensordot(to_nodes, torch.stack(polynomials), 1).permute(1, 2, 0, 3)
