"""The kernel behind ``mmcv.ops.box_iou_rotated``."""

import torch
from torch import Tensor

from msyolo.geometry import rbox_iou


# Like the compiled kernel, this records no gradient: assigners call it on predicted boxes.
@torch.no_grad()
def box_iou_rotated(boxes1: Tensor, boxes2: Tensor, ious: Tensor, mode_flag: int, aligned: bool) -> None:
    """Write the overlaps of (N, 5) and (M, 5) boxes into ``ious``, which is (N * M,), or (N,) if aligned.

    ``mode_flag`` is 0 for intersection over union, and 1 for intersection over the area of ``boxes1``.
    """
    # Heads may append a score column, which the compiled CPU kernel ignores.
    overlaps = rbox_iou(boxes1[:, :5], boxes2[:, :5], aligned=aligned, mode="iof" if mode_flag else "iou")
    ious.copy_(overlaps.view_as(ious))
