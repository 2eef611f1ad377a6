"""The box convention, and conversions between the three forms of a box.

Coordinates are pixels, with x to the right and y down.

- An **hbox** is upright: (x1, y1, x2, y2).
- An **rbox** is (cx, cy, w, h, angle), as in MMRotate. The side w runs along (cos angle, sin angle), so a positive
  angle, in radians, turns the box clockwise on screen.
- A **polygon** is four (x, y) corners, shape (..., 4, 2), in any order. It stands for their convex hull: a bow-tie is
  the box it was meant to be, and a concave quadrilateral is the triangle around its inner corner.

The rbox (10, 20, 10, 5, 0) is the hbox (5, 17.5, 15, 22.5). At the angle 0.6435, whose cosine is 0.8 and sine 0.6, its
right end has dropped, and its corners are (7.5, 15), (15.5, 21), (12.5, 25) and (4.5, 19).
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def at_least_float32(values: Tensor) -> Tensor:
    """Promote integers and half precision: the area of a 256 px box already overflows float16."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def cross(a: Tensor, b: Tensor) -> Tensor:
    """Cross product of (..., 2) vectors, positive where b points clockwise of a on screen."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def corner_offsets(rboxes: Tensor) -> Tensor:
    """(..., 5) -> (..., 4, 2) corners relative to the centre, clockwise on screen."""
    w, h, angle = rboxes[..., 2:].unbind(-1)
    cos, sin = angle.cos() / 2, angle.sin() / 2
    along = torch.stack([w * cos, w * sin], -1)
    across = torch.stack([-h * sin, h * cos], -1)
    return torch.stack([-along - across, along - across, along + across, across - along], -2)


def rbox_to_polygon(rboxes: Tensor) -> Tensor:
    """(..., 5) -> (..., 4, 2), clockwise on screen from the corner that is top left at angle 0."""
    return rboxes[..., None, :2] + corner_offsets(rboxes)


def hbox_to_polygon(hboxes: Tensor) -> Tensor:
    """(..., 4) -> (..., 4, 2), clockwise on screen from the top left."""
    return hboxes[..., [0, 1, 2, 1, 2, 3, 0, 3]].unflatten(-1, (4, 2))


def to_polygons(boxes: Tensor) -> Tensor:
    """Hboxes (N, 4), rboxes (N, 5) or flat corners (N, 8), as OpenMMLab holds them -> (N, 4, 2)."""
    if boxes.shape[-1] == 4:
        return hbox_to_polygon(boxes)
    return rbox_to_polygon(boxes) if boxes.shape[-1] == 5 else boxes.unflatten(-1, (4, 2))


def scale_rboxes(rboxes: Tensor, factors: Sequence[float]) -> Tensor:
    """(N, 5) after the image is stretched by (x, y) `factors`. The side w is exact, and h stays square to it."""
    x, y = factors
    cx, cy, w, h, angle = rboxes.unbind(-1)
    cos, sin = angle.cos(), angle.sin()
    stretch = torch.hypot(x * cos, y * sin)
    turn = torch.atan2((y - x) * sin * cos, x * cos**2 + y * sin**2)
    return torch.stack([cx * x, cy * y, w * stretch, h * x * y / stretch, angle + turn], -1)


def nearest_form(rboxes: Tensor, angles: Tensor) -> Tensor:
    """A rectangle has an rbox for every quarter turn. For `rboxes` (N, 5), the one nearest to `angles` (N,)."""
    turns = ((angles - rboxes[:, 4]) / (math.pi / 2)).round()[:, None]
    sizes = torch.where(turns % 2 == 0, rboxes[:, 2:4], rboxes[:, 2:4].flip(1))
    return torch.cat([rboxes[:, :2], sizes, rboxes[:, 4:] + turns * (math.pi / 2)], 1)


def polygon_to_hbox(polygons: Tensor) -> Tensor:
    """(..., 4, 2) -> (..., 4), the upright hull."""
    return torch.cat([polygons.amin(-2), polygons.amax(-2)], -1)


def polygon_to_rbox(polygons: Tensor) -> Tensor:
    """(N, K, 2) -> (N, 5), the minimum-area rectangle around K points, with w >= h and the angle in [-pi/2, pi/2)."""
    points = sort_by_position(at_least_float32(polygons))
    origin = points[:, :1]
    x, y = (points - origin).unbind(-1)

    # The rectangle has a side along an edge of the hull, which is among the lines through two points.
    start, end = torch.triu_indices(x.shape[1], x.shape[1], 1, device=points.device)
    angles = torch.atan2(y[:, end] - y[:, start], x[:, end] - x[:, start])[..., None]
    cos, sin = angles.cos(), angles.sin()
    x, y = x[:, None], y[:, None]
    turned = torch.stack([x * cos + y * sin, y * cos - x * sin], -2)  # (N, lines, 2, K)
    low, high = turned.amin(-1), turned.amax(-1)
    candidates = torch.cat([(low + high) / 2, high - low, angles], -1)
    best = (high - low).prod(-1).argmin(-1)
    u, v, w, h, angle = candidates.take_along_dim(best[:, None, None], 1)[:, 0].unbind(-1)

    cx = origin[:, 0, 0] + (u * angle.cos() - v * angle.sin())
    cy = origin[:, 0, 1] + (u * angle.sin() + v * angle.cos())
    angle = torch.where(w < h, angle + math.pi / 2, angle)
    angle = torch.where(angle >= math.pi / 2, angle - math.pi, angle)
    return torch.stack([cx, cy, torch.maximum(w, h), torch.minimum(w, h), angle], -1)


def order_corners(polygons: Tensor) -> Tensor:
    """(N, 4, 2) -> the same corners, clockwise on screen, starting after due left of their mean.

    An upright box starts at its top left. Every order of the same four corners gives the same result.
    """
    points = sort_by_position(polygons)
    local = at_least_float32(points.detach() - points[..., :1, :].detach())
    x, y = (local - local.mean(-2, keepdim=True)).unbind(-1)
    return _sort_by(points, torch.atan2(y, x))


def polygon_area(polygons: Tensor) -> Tensor:
    """(..., 4, 2) -> (...), the area of the convex hull."""
    points = at_least_float32(polygons)
    edges = points.roll(-1, -2) - points
    # In any order, convex or not, the four triangles on four points cover their hull exactly twice.
    return cross(edges, edges.roll(-1, -2)).abs().sum(-1) / 4


def _sort_by(points: Tensor, key: Tensor) -> Tensor:
    return points.take_along_dim(key.argsort(dim=-1, stable=True)[..., None], -2)


def sort_by_position(points: Tensor) -> Tensor:
    """Sort corners by x, then y, so that later ties and rounding cannot depend on the order they came in."""
    points = _sort_by(points, points[..., 1])
    return _sort_by(points, points[..., 0])
