"""Convex hulls of small point sets, which is how RepPoints describes an object."""

import torch
from torch import Tensor

from .boxes import at_least_float32, sort_by_position
from .convex import convex_area, convex_intersection


def convex_hull(points: Tensor) -> Tensor:
    """(N, K, 2) -> (N, K, 2), the corners of each hull, clockwise on screen. Differentiable.

    Spare slots repeat the first corner. The work grows as K squared.
    """
    points = sort_by_position(points)
    count = points.shape[1]
    x, y = points.detach().permute(2, 1, 0).contiguous()
    dx, dy = x - x[:, None], y - y[:, None]
    # slope[i, j] is in [-1, 1], and grows with the angle from point i to a point j further right.
    slope = dy / (dx + dy.abs())
    place = torch.arange(count, device=points.device)[:, None]
    ignored = (place >= place.T)[..., None] | slope.isnan()
    low, high = slope.masked_fill(ignored, 2), slope.masked_fill(ignored, -2)
    # A point is a corner where every path through it, from left to right, bends the same way.
    top, bottom = high.amax(0) < low.amin(1), low.amin(0) > high.amax(1)
    rank, order = torch.where(top, place, torch.where(bottom, 2 * count - place, 3 * count)).T.sort(1)
    return points.take_along_dim(torch.where(rank < 3 * count, order, 0)[..., None], 1)


def hull_giou(points: Tensor, polygons: Tensor) -> Tensor:
    """GIoU of the hulls of points (N, K, 2) with polygons (N, 4, 2), pair by pair -> (N,). Differentiable."""
    origins = at_least_float32(polygons[:, :1].detach())
    points, polygons = points - origins, polygons - origins
    a, b = convex_hull(points), convex_hull(polygons)
    shared = convex_intersection(a, b)
    union = convex_area(a) + convex_area(b) - shared
    whole = convex_area(convex_hull(torch.cat([points, polygons], 1)))
    return shared / torch.where(union > 0, union, 1) - (whole - union) / torch.where(whole > 0, whole, 1)
