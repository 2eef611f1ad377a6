"""The kernels behind ``mmcv.ops.rotated_feature_align``, which refines R3Det's features (Yang et al., 2021).

Each pixel of the features (B, C, H, W) has a box, in (B, H, W, 5) or (B * H * W, 5). It gains the features at that
box's centre, and with ``points=5`` at its corners too.
"""

import torch
from torch import Tensor

from msyolo.geometry import rbox_to_polygon
from msyolo.kernels.sampling import Sums, bilinear_to_border, from_table, to_table


def rotated_feature_align_forward(
    features: Tensor, boxes: Tensor, output: Tensor, spatial_scale: float, points: int
) -> None:
    """Write the refined features into ``output`` (B, C, H, W)."""
    table = to_table(features)
    from_table(table + _sums(boxes.to(table.dtype), features.shape, spatial_scale, points).gather(table), output)


def rotated_feature_align_backward(
    grad_output: Tensor, boxes: Tensor, grad_features: Tensor, spatial_scale: float, points: int
) -> None:
    """Write the gradient of the features. The boxes get none."""
    gradient = to_table(grad_output)
    grad_table = gradient.clone()
    _sums(boxes.to(gradient.dtype), grad_output.shape, spatial_scale, points).spread(gradient, grad_table)
    from_table(grad_table, grad_features)


def _sums(boxes: Tensor, shape: torch.Size, scale: float, points: int) -> Sums:
    batch, _, height, width = shape
    # mmcv reads a box's first number as y, though MMRotate puts x there. Trained weights depend on that.
    y, x, w, h, angle = boxes.detach().reshape(batch * height * width, 5).T
    rboxes = torch.stack([x * scale, y * scale, w * scale, h * scale, angle], 1)
    places = rboxes[:, None, :2]
    if points > 1:
        places = torch.cat([places, rbox_to_polygon(rboxes)], 1)
    image = torch.arange(len(rboxes), dtype=torch.int32, device=boxes.device)[:, None] // (height * width)
    rows, weights = bilinear_to_border(image, places[..., 1], places[..., 0], height, width)
    return Sums(rows.flatten(), weights.flatten(), rows.new_full((len(rboxes),), 4 * points))
