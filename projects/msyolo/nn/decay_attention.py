"""Attention with heads of width 1 and a distance decay, in time linear in the number of positions.

At position i, a head returns the mean of V weighted by exp(Q_i K_j) g^d(i, j), where d is the Manhattan distance.
Two facts remove the N x N matrix. The decay separates into a row matrix and a column matrix. And Q_i is one number,
so the two sums behind the mean are needed only at a few values t, between which they are interpolated.

A head's range of Q is cut into pieces on which |(Q - centre) K| <= SPAN, once K is centred. On such a piece,
interpolation at 12 Chebyshev nodes or fewer gives every single weight exp(Q K) to a relative error under 2e-5, whatever
the data. Only pieces that hold a query are computed, so a head pays for its own ranges and an outlier costs one piece.

Choosing the pieces reads the data, and a GPU should not be waited for. So there the softmax itself is taken, by a fused
kernel that holds no N x N matrix for each image.
"""

import itertools
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .layout import full_precision

_TOLERANCE = 2e-5
SPAN = 3.0
# The decay g^d underflows on large maps. The lost terms are negligible while max|t| range(K) stays under these.
FLOAT32_REACH = 60.0
_FLOAT64_REACH = 600.0
_CHUNK, _CHUNK_OFF_CPU = 2**22, 2**26
"""Entries of the decay's matrix that the softmax holds at once."""


def decay_attention(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
    """Attend over maps `q`, `k` and `v`, each (B, heads, H, W), with ln(g) for each head in `log_decay`.

    The result is within 1e-4 of the softmax, relative to the largest |V|. It is computed in float32 or better.
    """
    dtype = v.dtype
    q, k, v, log_decay = (x.to(torch.promote_types(dtype, torch.float32)) for x in (q, k, v, log_decay))
    # A traced graph would keep one input's pieces for all inputs.
    may_read = q.is_cpu and not (torch.jit.is_tracing() or torch.compiler.is_exporting())
    with full_precision(q):
        attended = None
        if may_read:
            maps = [x.flatten(0, 1).contiguous() for x in (q, k, v)]
            attended = _interpolated(maps[0], maps[1], maps[2], log_decay.repeat(len(q)))
        return (_exact(q, k, v, log_decay) if attended is None else attended).reshape(v.shape).to(dtype)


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
    """The softmax itself on (B, heads, H, W), for a few rows of queries at a time; (B, heads, H W)."""
    heads, height, width = map(int, q.shape[1:])
    rows, columns = (_distances(side, q) * log_decay[:, None, None] for side in (height, width))
    # The fused CUDA kernel takes widths that are multiples of 8.
    q, k, v = (F.pad(x.flatten(2)[..., None], (0, 0 if x.is_cpu else 7)).contiguous() for x in (q, k, v))

    def attend(queries: Tensor, query_rows: Tensor) -> Tensor:
        bias = (query_rows[:, :, None, :, None] + columns[:, None, :, None, :]).reshape(1, heads, -1, height * width)
        return F.scaled_dot_product_attention(queries, k, v, bias, scale=1.0)[..., 0]

    step = min(max(1, (_CHUNK if q.is_cpu else _CHUNK_OFF_CPU) // (heads * height * width * width)), height)
    chunks = zip(q.split(step * width, 2), rows.split(step, 1), strict=True)
    if step < height and q.requires_grad:
        return torch.cat(
            [checkpoint(attend, *each, use_reentrant=False, preserve_rng_state=False) for each in chunks], 2
        )
    return torch.cat([attend(*each) for each in chunks], 2)


def _interpolated(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor | None:
    """On (maps, H, W). None if the map is so small or the ranges so wide that the softmax is better."""
    maps, height, width = q.shape
    k_low, k_high = (x[:, None, None] for x in k.detach().flatten(1).aminmax(dim=1))
    q_low, q_high = (x[:, None, None] for x in q.detach().flatten(1).aminmax(dim=1))
    reach = float((torch.maximum(-q_low, q_high) * (k_high - k_low)).max())
    if not reach <= _FLOAT64_REACH:  # also when an input is not finite
        return None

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
        return None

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
