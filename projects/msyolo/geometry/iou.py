"""Exact overlap of polygons and of rotated boxes."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .boxes import at_least_float32, corner_offsets, cross, order_corners, polygon_area, polygon_to_hbox
from .chunks import chunk_size
from .convex import convex_area, convex_intersection
from .hulls import convex_hull
from .rectangles import rectangle_intersection

# These bound a CPU's working memory to some tens of megabytes, whatever the number of boxes.
_HULL_TESTS_PER_CHUNK = 1 << 20
_PAIRS_PER_CHUNK = 1 << 14


@dataclass(frozen=True)
class Shapes:
    """Convex polygons, each held relative to an origin of its own, since float32 is coarse in a large scene."""

    origins: Tensor  # (N, 2)
    corners: Tensor  # (N, K, 2), clockwise on screen
    areas: Tensor  # (N,)
    hboxes: Tensor  # (N, 4), in image coordinates
    rboxes: Tensor | None = None  # (5, N), for rectangles that need no gradient

    @classmethod
    def from_rboxes(cls, rboxes: Tensor) -> Shapes:
        """From (N, 5)."""
        rboxes = at_least_float32(rboxes)
        # One negative side would reverse the winding.
        rboxes = torch.cat([rboxes[:, :2], rboxes[:, 2:4].abs(), rboxes[:, 4:]], 1)
        origins, corners = rboxes[:, :2], corner_offsets(rboxes)
        areas, hboxes = rboxes[:, 2] * rboxes[:, 3], polygon_to_hbox(corners + origins[:, None])
        return cls(origins, corners, areas, hboxes, None if rboxes.requires_grad else rboxes.T.contiguous())

    @classmethod
    def from_polygons(cls, polygons: Tensor) -> Shapes:
        """From (N, 4, 2), taking the convex hull of each."""
        polygons = order_corners(at_least_float32(polygons))
        origins = polygons[:, 0]
        corners = polygons - origins[:, None]
        previous = corners.roll(1, 1)
        concave = cross(corners - previous, corners.roll(-1, 1) - corners) < 0
        corners = torch.where(concave[..., None], previous, corners)
        return cls(origins, corners, polygon_area(corners), polygon_to_hbox(polygons))

    @classmethod
    def from_points(cls, points: Tensor) -> Shapes:
        """From the convex hulls of (N, K, 2). Their edges can be too short to clip with, so they go first."""
        points = at_least_float32(points)
        corners = convex_hull(points - points[:, :1])
        return cls(points[:, 0], corners, convex_area(corners).clamp_min(0), polygon_to_hbox(points))

    def overlap(self, other: Shapes, rows: Tensor, columns: Tensor, mode: str = "iou") -> Tensor:
        """Overlap of self[rows] with other[columns], for indices (P,) -> (P,)."""
        parts, step = [], chunk_size(_PAIRS_PER_CHUNK, rows.device)
        for i, j in zip(rows.split(step), columns.split(step), strict=True):
            if self.rboxes is not None and other.rboxes is not None:
                shared = rectangle_intersection(self.rboxes.index_select(1, i), other.rboxes.index_select(1, j))
            else:
                moved = self.corners[i] + (self.origins[i] - other.origins[j])[:, None]
                shared = convex_intersection(moved, other.corners[j])
            area, other_area = self.areas.index_select(0, i), other.areas.index_select(0, j)
            shared = torch.minimum(shared, torch.minimum(area, other_area))
            whole = area if mode == "iof" else area + (other_area - shared)
            parts.append(shared / torch.where(whole > 0, whole, 1))
        return torch.cat(parts)


def touching_pairs(a: Tensor, b: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield, a chunk at a time, the indices into hboxes a (N, 4) and b (M, 4) of the pairs that meet."""
    step = max(chunk_size(_HULL_TESTS_PER_CHUNK, a.device) // max(len(b), 1), 1)
    b = b.T.contiguous()
    for number, chunk in enumerate(a.split(step)):
        rows, columns = _touch(chunk.T[..., None], b).nonzero(as_tuple=True)
        yield rows + number * step, columns


def polygon_iou(a: Tensor, b: Tensor, aligned: bool = False, mode: str = "iou") -> Tensor:
    """Exact, differentiable overlap of polygons a (N, 4, 2) and b (M, 4, 2) -> (N, M), or (N,) when aligned.

    The intersection is divided by the union ("iou") or by the area of a ("iof"). A polygon with no area overlaps
    nothing.
    """
    return _overlaps(Shapes.from_polygons(a), Shapes.from_polygons(b), aligned, mode)


def rbox_iou(a: Tensor, b: Tensor, aligned: bool = False, mode: str = "iou") -> Tensor:
    """As `polygon_iou`, for rboxes a (N, 5) and b (M, 5)."""
    return _overlaps(Shapes.from_rboxes(a), Shapes.from_rboxes(b), aligned, mode)


def hull_iou(points: Tensor, polygons: Tensor) -> Tensor:
    """IoU of the convex hulls of points (N, K, 2) with polygons (M, 4, 2) -> (N, M)."""
    return _overlaps(Shapes.from_points(points), Shapes.from_polygons(polygons), False, "iou")


def points_inside(points: Tensor, polygons: Tensor) -> Tensor:
    """Whether points (N, 2) lie inside polygons (M, 4, 2) -> (N, M). The outline is outside."""
    shapes = Shapes.from_polygons(polygons)
    edges = shapes.corners.roll(-1, 1) - shapes.corners
    repeated = (edges == 0).all(-1) & (shapes.areas > 0)[:, None]
    inside = points.new_zeros(len(points), len(polygons), dtype=torch.bool)
    for i, j in touching_pairs(points.repeat(1, 2), shapes.hboxes):
        depth = cross(edges[j], (points[i] - shapes.origins[j])[:, None] - shapes.corners[j])
        inside[i, j] = ((depth > 0) | repeated[j]).all(1)
    return inside


def _touch(a: Tensor, b: Tensor) -> Tensor:
    """Whether hboxes (4, ...) meet, with broadcasting."""
    return (a[0] <= b[2]) & (b[0] <= a[2]) & (a[1] <= b[3]) & (b[1] <= a[3])


def _overlaps(a: Shapes, b: Shapes, aligned: bool, mode: str) -> Tensor:
    if mode not in ("iou", "iof"):
        raise ValueError(f'mode must be "iou" or "iof", not {mode!r}')
    n, m = len(a.areas), len(b.areas)
    dtype = torch.promote_types(a.areas.dtype, b.areas.dtype)
    if aligned:
        if n != m:
            raise ValueError(f"Aligned overlap needs the same number of boxes on both sides, not {n} and {m}")
        (rows,) = _touch(a.hboxes.T, b.hboxes.T).nonzero(as_tuple=True)
        return a.areas.new_zeros(n, dtype=dtype).index_put((rows,), a.overlap(b, rows, rows, mode))
    result = a.areas.new_zeros(n, m, dtype=dtype)
    for rows, columns in touching_pairs(a.hboxes, b.hboxes):
        result[rows, columns] = a.overlap(b, rows, columns, mode)
    return result
