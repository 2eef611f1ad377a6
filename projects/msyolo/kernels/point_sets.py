"""The kernels of the RepPoints family. A point set is (x1, y1, ..., x9, y9), and stands for its convex hull."""

import math

import torch
from torch import Tensor

from msyolo.geometry import (
    at_least_float32,
    hull_giou,
    hull_iou,
    points_inside,
    polygon_to_rbox,
    rbox_to_polygon,
    to_polygons,
)
from msyolo.geometry.chunks import chunk_size

# Bounds a CPU's working memory to some tens of megabytes.
_SETS_PER_CHUNK = 2048
_DISTANCES_PER_CHUNK = 1 << 18


@torch.no_grad()
def convex_iou(point_sets: Tensor, polygons: Tensor, ious: Tensor) -> None:
    """Write the IoU of point sets (N, 18) with polygons (M, 8) into ``ious`` (N, M).

    Disjoint pairs get less than 1e-20, and the nearer the more. MMRotate gives each object every point set that ties
    for its best IoU, so with exact zeros one small object that nothing overlaps would take them all.
    """
    polygons = at_least_float32(to_polygons(polygons))
    for chunk, output in zip(_chunks(point_sets), _chunks(ious), strict=True):
        points = _points(chunk)
        nearness = 1e-20 / (1 + _squared_distances(points.mean(1), polygons.mean(1)))
        output.copy_(torch.maximum(hull_iou(points, polygons), nearness))


def convex_giou(point_sets: Tensor, polygons: Tensor, output: Tensor) -> None:
    """For point sets (N, 18) and their polygons (N, 8), write the GIoU's gradient, then the GIoU, into (N, 19)."""
    points = _points(point_sets.detach()).requires_grad_()
    with torch.enable_grad():
        giou = hull_giou(points, to_polygons(polygons.detach()))
        (gradient,) = torch.autograd.grad(giou.sum(), points)
    output.copy_(torch.cat([gradient.flatten(1), giou.detach()[:, None]], 1))


@torch.no_grad()
def min_area_polygons(point_sets: Tensor, polygons: Tensor) -> None:
    """Write the corners of the smallest rectangle around each point set (N, 18) into ``polygons`` (N, 8)."""
    rboxes = torch.cat([polygon_to_rbox(chunk) for chunk in _chunks(_points(point_sets))])
    corners = rbox_to_polygon(rboxes).flip(1)
    # mmcv turns the box by less than a right angle, and goes anticlockwise from its top right.
    turned = (rboxes[:, 4] % math.pi >= math.pi / 2)[:, None, None]
    polygons.copy_(torch.where(turned, corners.roll(-1, 1), corners.roll(2, 1)).flatten(1))


@torch.no_grad()
def points_in_polygons_forward(points: Tensor, polygons: Tensor, output: Tensor) -> None:
    """Write 1 into ``output`` (N, M) where a point (N, 2) is strictly inside a polygon (M, 8), and 0 elsewhere."""
    output.copy_(points_inside(at_least_float32(points), to_polygons(polygons)))


def chamfer_distance_forward(
    a: Tensor, b: Tensor, distances_a: Tensor, distances_b: Tensor, nearest_a: Tensor, nearest_b: Tensor
) -> None:
    """For each point of a (B, N, 2), write the squared distance and index of the nearest in b (B, M, 2); and back."""
    a, b = at_least_float32(a), at_least_float32(b)
    if not a.numel() or not b.numel():
        return
    for points, others, distances, nearest in (a, b, distances_a, nearest_a), (b, a, distances_b, nearest_b):
        rows = max(chunk_size(_DISTANCES_PER_CHUNK, a.device) // others.shape[1], 1)
        sets = max(rows // points.shape[1], 1)
        for first in range(0, len(points), sets):
            for row in range(0, points.shape[1], rows):
                part = slice(first, first + sets), slice(row, row + rows)
                distances[part], nearest[part] = _squared_distances(points[part], others[part[0]]).min(-1)


def chamfer_distance_backward(
    a: Tensor,
    b: Tensor,
    nearest_a: Tensor,
    nearest_b: Tensor,
    grad_distances_a: Tensor,
    grad_distances_b: Tensor,
    grad_a: Tensor,
    grad_b: Tensor,
) -> None:
    """Add the gradients of both sets of squared distances to ``grad_a`` (B, N, 2) and ``grad_b`` (B, M, 2)."""
    if not a.numel() or not b.numel():
        return
    for points, others, nearest, grad_distances, grad_points, grad_others in (
        (a, b, nearest_a, grad_distances_a, grad_a, grad_b),
        (b, a, nearest_b, grad_distances_b, grad_b, grad_a),
    ):
        index = nearest.long()[..., None].expand_as(points)
        pull = 2 * grad_distances[..., None] * (points - others.gather(1, index))
        grad_points.add_(pull)
        grad_others.scatter_add_(1, index, -pull.to(grad_others.dtype))


def _chunks(sets: Tensor) -> tuple[Tensor, ...]:
    return torch.split(sets, chunk_size(_SETS_PER_CHUNK, sets.device))


def _points(point_sets: Tensor) -> Tensor:
    """(N, 2 K) -> (N, K, 2)."""
    return at_least_float32(point_sets).unflatten(1, (point_sets.shape[1] // 2, 2))


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """(..., N, 2) and (..., M, 2) -> (..., N, M)."""
    return (a[..., :, None, 0] - b[..., None, :, 0]).square() + (a[..., :, None, 1] - b[..., None, :, 1]).square()
