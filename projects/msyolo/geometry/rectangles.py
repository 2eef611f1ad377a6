"""The intersection area of two rotated boxes in closed form, for when no gradient is needed."""

import torch
from torch import Tensor


def rectangle_intersection(a: Tensor, b: Tensor) -> Tensor:
    """Area shared by rboxes given as columns, a (5, P) and b (5, P), pair by pair -> (P,).

    In the frame of b, clamping the outline of a into b leaves a curve around their intersection, whose area is the
    integral of y dx. That has no cases, so it takes a fraction of the operations of `convex_intersection`.
    """
    dx, dy, _, _, turn = a - b
    cos, sin = b[4].cos(), b[4].sin()
    u, v = a.new_tensor([[-0.5, 0.5, 0.5, -0.5, -0.5], [-0.5, -0.5, 0.5, 0.5, -0.5]])[..., None] * a[2:4, None]
    turn_cos, turn_sin = turn.cos(), turn.sin()
    x = (dx * cos + dy * sin) + u * turn_cos - v * turn_sin
    y = (dy * cos - dx * sin) + u * turn_sin + v * turn_cos
    right, bottom = b[2:4].abs() / 2

    # The heights at which each edge enters and leaves the strip between the left and right sides of b.
    inside = x.clamp(-right, right)
    slope = y.diff(dim=0) / x.diff(dim=0)
    heights = torch.addcmul(y[:-1], torch.stack([inside[:-1], inside[1:]]) - x[:-1], slope)
    # Between them the clamped height is flat, ramps, and is flat again, as if it jumped halfway along the ramp.
    (enter, leave), (first, last) = heights, heights.clamp(-bottom, bottom)
    jump = (((first + last) / 2 - enter) / (leave - enter)).nan_to_num_(0).clamp_(0, 1)
    # An edge with no width in the strip may have no slope either.
    terms = (inside.diff(dim=0) * torch.lerp(last, first, jump)).nan_to_num_(0)
    area = terms.sum(0).abs_()
    # For boxes that do not meet, the terms cancel but for rounding.
    return area * (area > 4 * torch.finfo(area.dtype).eps * terms.abs_().sum(0))
