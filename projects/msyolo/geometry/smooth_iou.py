"""Stand-ins for IoU that still have a gradient where boxes do not meet, for losses and assignment."""

import math

import torch
from torch import Tensor

from .boxes import at_least_float32

# Shorter sides count as this long, which keeps values and gradients finite for a box with no area.
_MIN_SIDE = 1e-4


def probiou(a: Tensor, b: Tensor) -> Tensor:
    """ProbIoU (Llerena et al., 2021) of rboxes (..., 5), with broadcasting -> (...), in [0, 1].

    It is 1 minus the Hellinger distance between Gaussians with variances w^2 / 12 and h^2 / 12 along each box's sides.
    A square's Gaussian is round, so its angle has no effect.
    """
    x1, y1, w1, h1, angle1 = at_least_float32(a).unbind(-1)
    x2, y2, w2, h2, angle2 = at_least_float32(b).unbind(-1)
    w1, h1, w2, h2 = (side.clamp_min(_MIN_SIDE) for side in (w1, h1, w2, h2))
    cos1, sin1, cos2, sin2 = angle1.cos(), angle1.sin(), angle2.cos(), angle2.sin()
    dx, dy, turn = x1 - x2, y1 - y2, angle1 - angle2
    area1, area2 = w1 * h1, w2 * h2

    # With S the sum of the two covariances, 144 det S = floor + excess and 12 d' adj(S) d = offset. Written as sums of
    # squares they lose nothing to cancellation, which the usual ab - c^2 does for thin, slanted boxes.
    floor = 4 * area1 * area2
    excess = (area1 - area2) ** 2 + (turn.cos() * (w1 * h2 - h1 * w2)) ** 2 + (turn.sin() * (w1 * w2 - h1 * h2)) ** 2
    offset = (
        (h1 * (dx * cos1 + dy * sin1)) ** 2
        + (w1 * (dy * cos1 - dx * sin1)) ** 2
        + (h2 * (dx * cos2 + dy * sin2)) ** 2
        + (w2 * (dy * cos2 - dx * sin2)) ** 2
    )
    bhattacharyya = 3 * offset / (floor + excess) + torch.log1p(excess / floor) / 2
    # The square root has no finite slope at 0, where the boxes are equal.
    return 1 - (-torch.expm1(-bhattacharyya)).clamp_min(1e-14).sqrt()


def ciou(a: Tensor, b: Tensor) -> Tensor:
    """Complete IoU (Zheng et al., 2020) of hboxes (..., 4), with broadcasting -> (...), at most 1.

    It is IoU less a penalty for the distance between centres and one for the difference in aspect ratio.
    """
    left1, top1, right1, bottom1 = at_least_float32(a).unbind(-1)
    left2, top2, right2, bottom2 = at_least_float32(b).unbind(-1)
    w1, h1, w2, h2 = (
        side.clamp_min(_MIN_SIDE) for side in (right1 - left1, bottom1 - top1, right2 - left2, bottom2 - top2)
    )
    shared_w = torch.minimum(right1, right2) - torch.maximum(left1, left2)
    shared_h = torch.minimum(bottom1, bottom2) - torch.maximum(top1, top2)
    shared = shared_w.clamp_min(0) * shared_h.clamp_min(0)
    iou = shared / (w1 * h1 + w2 * h2 - shared)

    diagonal = (w1 + w2 - shared_w) ** 2 + (h1 + h2 - shared_h) ** 2
    distance = ((left1 - left2 + (right1 - right2)) ** 2 + (top1 - top2 + (bottom1 - bottom2)) ** 2) / 4
    aspect = (2 / math.pi * (torch.atan2(w1, h1) - torch.atan2(w2, h2))) ** 2
    # The paper treats this weight as a constant.
    alpha = (aspect / (1 - iou + aspect).clamp_min(1e-7)).detach()
    return iou - distance / diagonal - alpha * aspect
