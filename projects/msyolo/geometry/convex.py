"""The intersection area of convex polygons, on which every exact overlap rests."""

import torch
from torch import Tensor

# Rings of up to this many slots grow without a count: enough to clip nine points by four edges.
_MAX_UNCOUNTED = 32


def convex_intersection(a: Tensor, b: Tensor) -> Tensor:
    """Area shared by a (P, K, 2) and b (P, L, 2), pair by pair -> (P,). Differentiable.

    Both are convex and clockwise on screen; a corner may repeat. Give coordinates near the origin for full precision.

    This is Sutherland-Hodgman clipping. A rounding error there moves a corner slightly but never drops an edge, so
    identical, collinear and touching polygons need no tolerance.
    """
    # With pairs on the last axis, every step runs over long contiguous rows.
    ring, window = a.permute(2, 1, 0).contiguous(), b.permute(2, 1, 0).contiguous()
    used = torch.ones_like(ring[0], dtype=torch.bool)
    for start, edge in zip(window.unbind(1), (window.roll(-1, 1) - window).unbind(1), strict=True):
        ring, used = _clip(ring, used, start, edge)
    # A window that has shrunk to a point has no edge to clip with.
    return torch.minimum(_area(ring), _area(window)).clamp_min(0)


def convex_area(polygons: Tensor) -> Tensor:
    """Area of convex polygons (P, K, 2) that are clockwise on screen -> (P,). Differentiable."""
    return _area(polygons.permute(2, 1, 0))


def _clip(ring: Tensor, used: Tensor, start: Tensor, edge: Tensor) -> tuple[Tensor, Tensor]:
    """Keep the part of each ring (2, K, P) on the inner side of the line from start (2, P) along edge (2, P).

    `used` (K, P) marks the real corners. The spare slots after them repeat the first corner, which closes the ring.
    """
    depth = edge[0] * (ring[1] - start[1]) - edge[1] * (ring[0] - start[0])
    inside = depth >= 0
    crosses = inside != inside.roll(-1, 0)
    fraction = depth / torch.where(crosses, depth - depth.roll(-1, 0), 1)
    crossings = ring + fraction * (ring.roll(-1, 1) - ring)

    points = torch.stack([ring, crossings], 2).flatten(1, 2)
    keep = torch.stack([inside & used, crosses], 1).flatten(0, 1)
    slots = keep.cumsum(0)
    counts = slots[-1]
    if ring.is_cpu or len(used) > _MAX_UNCOUNTED:
        size = max(int(counts.max()), 1) if len(counts) else 1
    else:  # a GPU would wait for that count. At worst, rounding puts every other corner outside, and each makes two.
        size = 3 * len(used) // 2
    # Slot 0 collects the points that are dropped.
    ring = ring.new_zeros(2, size + 1, len(counts)).scatter(1, (slots * keep).expand(2, -1, -1), points)[:, 1:]
    used = torch.arange(size, device=ring.device)[:, None] < counts
    return torch.where(used, ring, ring[:, :1]), used


def _area(ring: Tensor) -> Tensor:
    """(2, K, P) -> (P,), by the shoelace formula."""
    x, y = ring - ring[:, :1]
    return (x[:-1] * y[1:] - y[:-1] * x[1:]).sum(0) / 2
