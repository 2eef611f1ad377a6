"""DCFL (Xu et al. 2023): RetinaNet with dynamic priors and coarse-to-fine assignment."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmcv.ops import ModulatedDeformConv2d
from mmdet.models.dense_heads import RetinaHead
from mmdet.structures.bbox import cat_boxes
from mmdet.utils import reduce_mean
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msyolo.geometry import rbox_iou, to_box_frame
from msyolo.models.baselines.assigning import gather_targets, object_boxes, object_chunks
from msyolo.models.dense import flatten_levels
from msyolo.registry import MODELS, TASK_UTILS


def square_prior_distance(points: Tensor, sides: Tensor, boxes: Tensor) -> Tensor:
    """Bhattacharyya distance from squares at `points` (A, 2) with `sides` (A,) to rboxes (G, 1, 5) -> (G, A).

    It equals the paper's GJSD at alpha 0.5. Standard deviations are half the sides. A square's Gaussian is round, so
    both covariances are diagonal in the box's frame.
    """
    along, across = to_box_frame(points, boxes)
    w, h, area = boxes[..., 2], boxes[..., 3], sides.square()
    spread_w, spread_h = w.square() + area, h.square() + area
    shape = (spread_w * spread_h / (4 * w * h * area)).log() / 2
    return along.square() / spread_w + across.square() / spread_h + shape


def _gaussian(points: Tensor, boxes: Tensor) -> Tensor:
    """The height at `points` (G, Q, 2) of the Gaussians of rboxes (G, 1, 5), with peak 1 -> (G, Q)."""
    along, across = to_box_frame(points, boxes)
    return (-2 * ((along / boxes[..., 2]).square() + (across / boxes[..., 3]).square())).exp()


@TASK_UTILS.register_module()
class CoarseToFineAssigner:
    """Narrow each object's priors down in three steps.

    Args:
        topk: The coarse step takes this many priors, by the likeness of their Gaussians to the object's.
        topq: The medium step keeps this many, by class probability plus IoU.
        threshold: The fine step keeps those where a mixture of two Gaussians reaches exp(-`threshold`).
    """

    def __init__(self, topk: int = 16, topq: int = 12, threshold: float = 0.6) -> None:
        self.topk, self.topq, self.threshold = topk, topq, threshold

    @torch.no_grad()
    def assign(self, points: Tensor, sides: Tensor, logits: Tensor, predictions: Tensor, boxes: Tensor) -> Tensor:
        """For each prior, an index (A,) into rboxes `boxes` (G, 5), or -1.

        The priors are squares at `points` (A, 2) with `sides` (A,). They gave `logits` (A, classes) and the rboxes
        `predictions` (A, 5).
        """
        owners = torch.full_like(sides, -1, dtype=torch.long)
        if not len(boxes):
            return owners
        k = min(self.topk, len(points))
        nearest = [
            square_prior_distance(points, sides, chunk).topk(k, largest=False).indices
            for _, chunk in object_chunks(boxes, len(points))
        ]
        priors = torch.cat(nearest)  # (G, K)
        objects = torch.arange(len(boxes), device=boxes.device)[:, None].expand_as(priors)
        # In a conflict the later object wins.
        held = owners.scatter_reduce(0, priors.flatten(), objects.flatten(), "amax")[priors] == objects

        ious = rbox_iou(predictions[priors.flatten()], boxes[objects.flatten()], aligned=True).view_as(priors)
        quality = logits.amax(1).sigmoid()[priors] + ious
        top = quality.where(held, -math.inf).topk(min(self.topq, k)).indices
        priors, objects, held = (each.gather(1, top) for each in (priors, objects, held))  # (G, Q)

        positions = points[priors]
        mean = (positions * held[..., None]).sum(1) / held.sum(1, keepdim=True).clamp(min=1)
        at_mean = torch.cat([mean, boxes[:, 2:]], 1)
        mixture = 0.7 * _gaussian(positions, boxes[:, None]) + 0.3 * _gaussian(positions, at_mean[:, None])
        held &= mixture >= math.exp(-self.threshold)
        return owners.index_put((priors[held],), objects[held])


@MODELS.register_module()
class DCFLHead(RetinaHead):
    """RetinaNet's head with one square prior per cell. Each tower ends in a dilated and a deformable convolution.

    Args:
        strides: Of the levels. A prior's side is four strides.
        dilation: Of each tower's third convolution.
        **kwargs: `RetinaHead`'s other arguments, with a `CoarseToFineAssigner` in `train_cfg`. `loss_bbox` is given
            decoded boxes.
    """

    def __init__(self, strides: Sequence[int] = (8, 16, 32, 64, 128), dilation: int = 3, **kwargs: Any) -> None:
        priors = dict(
            type="mmrotate.FakeRotatedAnchorGenerator", angle_version="le135", scales=[4], ratios=[1], strides=strides
        )
        super().__init__(stacked_convs=2, anchor_generator=priors, reg_decoded_bbox=True, **kwargs)
        width = self.feat_channels
        for tower in (self.cls_convs, self.reg_convs):
            tower.append(nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False))
        # MMDetection starts a layer of this name at zero.
        self.conv_offset = nn.Conv2d(width, 27, 3, padding=1)
        self.cls_deform = ModulatedDeformConv2d(width, width, 3, padding=1, bias=False)
        self.reg_deform = ModulatedDeformConv2d(width, width, 3, padding=1, bias=False)

    def forward_single(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """In float32: logits (B, classes, H, W), deltas (B, 5, H, W) and the mean (x, y) offset (B, 2, H, W)."""
        cls, reg = x, x
        for cls_conv, reg_conv in zip(self.cls_convs, self.reg_convs, strict=True):
            cls, reg = cls_conv(cls), reg_conv(reg)
        # mmcv samples in the precision of the offsets, and half precision cannot hold a position on a large map.
        offsets, mask = self.conv_offset(reg).float().split([18, 9], 1)
        offsets, mask = offsets.contiguous(), mask.sigmoid().contiguous()
        cls = self.cls_deform(cls.contiguous(), offsets, mask).to(x.dtype)
        reg = self.reg_deform(reg.contiguous(), offsets, mask).to(x.dtype)
        # The offsets are nine (y, x) pairs.
        moves = offsets.detach().unflatten(1, (9, 2)).mean(1).flip(1)
        return self.retina_cls(cls).float(), self.retina_reg(reg).float(), moves

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        moves: Sequence[Tensor],
        batch_gt_instances: Sequence[InstanceData],
        batch_img_metas: Sequence[dict[str, Any]],
        batch_gt_instances_ignore: Any = None,
    ) -> dict[str, Tensor]:
        logits = flatten_levels(cls_scores)
        sizes = [level.shape[-2:] for level in cls_scores]
        priors = cat_boxes(self.prior_generator.grid_priors(sizes, device=logits.device)).tensor
        boxes = torch.stack([self.bbox_coder.decode(priors, deltas).tensor for deltas in flatten_levels(bbox_preds)])

        owners = []
        for image, move in enumerate(flatten_levels(moves)):
            # The authors use this one factor on every level, and move the priors for assignment only.
            points = priors[:, :2] + move * batch_img_metas[image]["img_shape"][0] / 256
            objects = object_boxes(batch_gt_instances[image])
            owners.append(self.assigner.assign(points, priors[:, 2], logits[image], boxes[image], objects))
        labels, targets = gather_targets(owners, batch_gt_instances, self.num_classes)
        positive = labels < self.num_classes
        count = reduce_mean(positive.float().sum()).clamp(min=1)
        return {
            "loss_cls": self.loss_cls(logits.flatten(0, 1), labels, avg_factor=count),
            "loss_bbox": self.loss_bbox(boxes.flatten(0, 1)[positive], targets, avg_factor=count),
        }

    def predict_by_feat(
        self, cls_scores: Sequence[Tensor], bbox_preds: Sequence[Tensor], moves: Sequence[Tensor], **kwargs: Any
    ) -> list[InstanceData]:
        return super().predict_by_feat(cls_scores, bbox_preds, **kwargs)
