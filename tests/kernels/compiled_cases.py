"""Well-conditioned calls of each operator that a compiled mmcv has for a CPU. As a script, it saves their results."""

import itertools
import sys
from pathlib import Path

import mmcv
import numpy as np
import torch
from mmcv import ops


def results(memory_format=torch.contiguous_format):
    rng = np.random.default_rng(0)

    def uniform(low, high, *shape):
        return torch.tensor(rng.uniform(low, high, shape)).float()

    def maps(*shape):
        return uniform(-2, 2, *shape).contiguous(memory_format=memory_format).requires_grad_()

    def with_gradients(output, *inputs):
        return output.detach(), *torch.autograd.grad(output, inputs, uniform(-1, 1, *output.shape))

    found = {}
    rboxes, scores = uniform([0, 0, 5, 5, -3], [50, 50, 30, 15, 3], 40, 5), uniform(0, 1, 40)
    hboxes = torch.cat([rboxes[:, :2], rboxes[:, :2] + rboxes[:, 2:4]], 1)
    corners = ops.diff_iou_rotated.box2corners(rboxes[None]).reshape(-1, 8)
    for mode in "iou", "iof":
        found["box_iou_rotated", mode] = ops.box_iou_rotated(rboxes[:20], rboxes[20:], mode)
        found["box_iou_quadri", mode] = ops.box_iou_quadri(corners[:20], corners[20:], mode)
    found["nms"] = ops.nms(hboxes, scores, 0.2)
    found["nms_rotated"] = ops.nms_rotated(rboxes, scores, 0.2)
    found["nms_quadri"] = ops.nms_quadri(corners, scores, 0.2)

    features, image = maps(2, 6, 9, 11), torch.arange(40.0)[:, None] % 2
    for ratio, aligned in itertools.product([0, 2], [True, False]):
        pooled = ops.RoIAlign((2, 3), 0.25, ratio, aligned=aligned)(features, torch.cat([image, hboxes], 1))
        found["roi_align", ratio, aligned] = with_gradients(pooled, features)
        for clockwise in True, False:
            layer = ops.RoIAlignRotated((2, 3), 0.25, ratio, aligned, clockwise)
            pooled = layer(features, torch.cat([image, rboxes], 1))
            found["roi_align_rotated", ratio, aligned, clockwise] = with_gradients(pooled, features)

    for stride, groups, size in (1, 1, (9, 11)), (2, 2, (5, 6)):
        offset, mask = maps(2, 18 * groups, *size), maps(2, 9 * groups, *size)
        weight, bias, layout = maps(4, 6 // groups, 3, 3), uniform(-1, 1, 4).requires_grad_(), (stride, 1, 1)
        output = ops.deform_conv2d(features, offset, weight, *layout, groups, groups)
        found["deform_conv", groups] = with_gradients(output, features, offset, weight)
        output = ops.modulated_deform_conv2d(features, offset, mask, weight, bias, *layout, groups, groups)
        found["modulated_deform_conv", groups] = with_gradients(output, features, offset, mask, weight, bias)

    for points in 1, 5:
        boxes = uniform([-8, -8, 2, 2, -3], [50, 50, 30, 15, 3], 2, 9, 11, 5)
        refined = ops.rotated_feature_align(features, boxes, 0.25, points)
        found["rotated_feature_align", points] = with_gradients(refined, features)
    for orientations in 1, 4:
        weight = uniform(-1, 1, 2, 3, orientations, 3, 3).requires_grad_()
        indices = torch.tensor(uniform(0, 1, orientations * 9, 8).numpy().argsort(0) + 1).int().view(-1, 3, 3, 8)
        turned = ops.active_rotated_filter(weight, indices)
        found["active_rotated_filter", orientations] = with_gradients(turned, weight)
    return found


if __name__ == "__main__":
    assert list(Path(mmcv.__file__).parent.glob("_ext.*")), "this mmcv is not compiled"
    # Only through msyolo's hook does a compiled kernel take channels-last tensors.
    torch.save(results(torch.channels_last if "_msyolo" in sys.modules else torch.contiguous_format), sys.argv[1])
