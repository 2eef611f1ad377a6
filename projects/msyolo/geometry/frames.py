"""Points in a box's own frame, whose first axis runs along the side w."""

import torch
from torch import Tensor


def to_box_frame(points: Tensor, rboxes: Tensor) -> tuple[Tensor, Tensor]:
    """Where `points` (..., 2) lie along w and along h, from the centres of `rboxes` (..., 5). Shapes broadcast."""
    x, y = points[..., 0] - rboxes[..., 0], points[..., 1] - rboxes[..., 1]
    cos, sin = rboxes[..., 4].cos(), rboxes[..., 4].sin()
    return x * cos + y * sin, y * cos - x * sin


def rbox_to_distances(points: Tensor, rboxes: Tensor) -> Tensor:
    """(..., 4) distances from `points` to the left, top, right and bottom sides, negative beyond a side."""
    offsets, half = torch.stack(to_box_frame(points, rboxes), -1), rboxes[..., 2:4] / 2
    return torch.cat([half + offsets, half - offsets], -1)


def distances_to_rbox(points: Tensor, distances: Tensor, angles: Tensor) -> Tensor:
    """The inverse of `rbox_to_distances`, given each box's angle (...)."""
    left, top, right, bottom = distances.unbind(-1)
    along, across = (right - left) / 2, (bottom - top) / 2
    cos, sin = angles.cos(), angles.sin()
    cx, cy = points[..., 0] + along * cos - across * sin, points[..., 1] + along * sin + across * cos
    return torch.stack([cx, cy, left + right, top + bottom, angles], -1)
