"""The kernels behind ``mmcv.ops.box_iou_rotated``, ``box_iou_quadri`` and ``diff_iou_rotated_2d``."""

import torch
from torch import Tensor

from msyolo.geometry import at_least_float32, polygon_iou, rbox_iou, to_polygons
from msyolo.geometry.boxes import cross


# Like the compiled kernel, this records no gradient: assigners call it on predicted boxes.
@torch.no_grad()
def box_iou_rotated(boxes1: Tensor, boxes2: Tensor, ious: Tensor, mode_flag: int, aligned: bool) -> None:
    """Write the overlaps of (N, 5) and (M, 5) boxes into ``ious``, which is (N * M,), or (N,) if aligned.

    ``mode_flag`` is 0 for intersection over union, and 1 for intersection over the area of ``boxes1``.
    """
    # Heads may append a score column, which the compiled CPU kernel ignores.
    overlaps = rbox_iou(boxes1[:, :5], boxes2[:, :5], aligned=aligned, mode="iof" if mode_flag else "iou")
    ious.copy_(overlaps.view_as(ious))


@torch.no_grad()
def box_iou_quadri(boxes1: Tensor, boxes2: Tensor, ious: Tensor, mode_flag: int, aligned: bool) -> None:
    """As ``box_iou_rotated``, for corners (N, 8) and (M, 8)."""
    a, b = to_polygons(boxes1[:, :8]), to_polygons(boxes2[:, :8])
    ious.copy_(polygon_iou(a, b, aligned=aligned, mode="iof" if mode_flag else "iou").view_as(ious))


@torch.no_grad()
def diff_iou_rotated_sort_vertices_forward(vertices: Tensor, mask: Tensor, num_valid: Tensor) -> Tensor:
    """Return the indices (B, N, 25) that walk once round the intersection of two boxes, then stay at the start.

    ``vertices`` (B, N, 24, 2) holds the corners of both boxes, then the 16 crossings of their edges, about a point of
    the intersection. ``mask`` (B, N, 24) is mmcv's guess at those on its outline. Where edges coincide, that guess
    loses corners and gains false crossings, so each vertex is tested again.
    """
    vertices = at_least_float32(vertices)
    corners = vertices[:, :, :8].unflatten(2, (2, 4))
    edges = (corners.roll(-1, 3) - corners).flatten(2, 3)
    corners = corners.flatten(2, 3)
    inward = edges / edges.norm(dim=-1, keepdim=True)
    depth = cross(inward[:, :, None], vertices[:, :, :, None] - corners[:, :, None]).amin(-1)
    depth = depth / corners.abs().amax((2, 3))[..., None]
    # A crossing was rounded in image coordinates, so it needs more slack than a corner.
    rounding = torch.finfo(depth.dtype).eps
    valid = torch.cat([depth[..., :8] >= -16 * rounding, mask[..., 8:] & (depth[..., 8:] >= -(rounding**0.5))], -1)

    centre = torch.where(valid[..., None], vertices, 0).sum(2, keepdim=True) / valid.sum(2)[..., None, None]
    x, y = (vertices - centre).unbind(-1)
    order = torch.where(valid, torch.atan2(y, x), torch.inf).argsort(-1)
    start = order[..., :1]
    return torch.cat([torch.where(valid.gather(-1, order), order, start), start], -1)
