"""The kernels behind ``mmcv.ops.nms``, ``nms_rotated`` and ``nms_quadri``."""

import torch
import torchvision
from torch import Tensor

from msyolo.geometry import at_least_float32, rotated_nms, to_polygons


@torch.no_grad()
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """Return the indices of the (N, 4) upright boxes to keep, best first. A box is ``x2 - x1 + offset`` wide."""
    # torchvision wants one dtype for both, and has no half precision on a CPU.
    boxes = at_least_float32(boxes) + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.to(boxes.dtype), iou_threshold)


@torch.no_grad()
def nms_rotated(
    boxes: Tensor,
    scores: Tensor,
    order: Tensor,
    sorted_boxes: Tensor,
    labels: Tensor,
    iou_threshold: float,
    multi_label: bool,
) -> Tensor:
    """Return the indices of the rotated boxes to keep, best first. Boxes of different labels never compete.

    ``boxes`` is (N, 5), or (N, 6) with the label last. ``order`` and ``sorted_boxes`` serve only the CUDA kernel.
    """
    return rotated_nms(boxes[:, :5], scores, iou_threshold, labels=labels if multi_label else None)


@torch.no_grad()
def nms_quadri(
    boxes: Tensor, scores: Tensor, order: Tensor, sorted_boxes: Tensor, iou_threshold: float, multi_label: bool
) -> Tensor:
    """As ``nms_rotated``, for corners (N, 8), or (N, 9) with the label last."""
    return rotated_nms(to_polygons(boxes[:, :8]), scores, iou_threshold, labels=boxes[:, 8] if multi_label else None)
