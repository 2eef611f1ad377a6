"""AOPG (Cheng et al. 2022): an RPN whose only anchor at each cell is a rotated box that it has predicted there."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.ops import DeformConv2d
from mmdet.models.utils import multi_apply
from mmdet.utils import reduce_mean
from mmengine.structures import InstanceData
from mmrotate.models.dense_heads import OrientedRPNHead
from mmrotate.models.roi_heads.roi_extractors import RotatedSingleRoIExtractor
from mmrotate.structures import RotatedBoxes
from torch import Tensor, nn

from msyolo.geometry import distances_to_rbox, rbox_to_distances, to_box_frame
from msyolo.models.baselines.assigning import best_claims, object_boxes
from msyolo.models.dense import flatten_levels
from msyolo.registry import MODELS

_BASE = 4
"""A level's base length, in strides."""
_REGION = 0.2
"""The share of an object's sides that its central region spans."""
_REACH = 45 / 16
"""The largest sqrt(area) of a level's objects, in base lengths. The smallest is half of that."""
_MAX_RATIO = 16
"""A distance is within this factor of its level's base length."""
_POINTS_PER_UNIT = 200
"""The centre loss is divided by the number of points over this."""


def _least_turned(boxes: Tensor) -> Tensor:
    """The same rboxes (..., 5), with their angles in [-pi/4, pi/4)."""
    return RotatedBoxes(boxes).regularize_boxes(width_longer=False, start_angle=-45)


def region_owners(points: Tensor, bases: Tensor, boxes: Tensor, centre_cell: bool) -> Tensor:
    """For `points` (A, 2) with their levels' base lengths (A,): an index (A,) into rboxes `boxes` (G, 5), or -1."""
    strides = bases[:, None] / _BASE
    low = torch.where(bases == bases.min(), 0, _REACH / 2 * bases)
    high = torch.where(bases == bases.max(), math.inf, _REACH * bases)

    def claims(chunk: Tensor) -> Tensor:
        w, h = chunk[..., 2], chunk[..., 3]
        along, across = to_box_frame(points, chunk)
        central = (along.abs() < _REGION / 2 * w) & (across.abs() < _REGION / 2 * h)
        if centre_cell:
            central |= ((chunk[..., :2] / strides).floor() == (points / strides).floor()).all(-1)
        size = (w * h).sqrt()
        return (-size).where(central & (size > low) & (size <= high), -math.inf)  # the smallest wins

    return best_claims(boxes, points, claims)[0]


def alignment_offsets(points: Tensor, boxes: Tensor, stride: int) -> Tensor:
    """What moves the 3x3 taps at `points` (A, 2) to the corners, side midpoints and centre of rboxes (B, A, 5).

    The result (B, A, 18) is in cells, as nine (y, x) pairs.
    """
    steps = boxes.new_tensor([-1, 0, 1])
    row, column = torch.cartesian_prod(steps, steps).T
    cx, cy, w, h, angle = boxes[..., None].unbind(-2)
    along, across = column * w / 2, row * h / 2
    x = cx - points[:, :1] + along * angle.cos() - across * angle.sin()
    y = cy - points[:, 1:] + along * angle.sin() + across * angle.cos()
    return torch.stack([y / stride - row, x / stride - column], -1).flatten(2)


@MODELS.register_module()
class AOPGHead(OrientedRPNHead):
    """The coarse location module, then features aligned to its boxes, then an RPN that refines those boxes.

    Args:
        strides: Of the levels. A level's base length is four strides.
        loss_centre: On the coarse module's score.
        loss_coarse: On its distances and its angle.
        centre_cell: Whether the cell that holds an object's centre is always a positive. Without it, as published,
            the central region of a small object often falls between the points.
        **kwargs: `RPNHead`'s other arguments, for the refinement. Its anchors are rotated.
    """

    def __init__(
        self,
        strides: Sequence[int],
        loss_centre: dict[str, Any],
        loss_coarse: dict[str, Any],
        centre_cell: bool = True,
        **kwargs: Any,
    ) -> None:
        squares = dict(
            type="mmrotate.FakeRotatedAnchorGenerator", scales=[_BASE], ratios=[1], strides=strides, center_offset=0.5
        )
        centre = dict(type="Normal", name="coarse_centre", std=0.01, bias_prob=0.01)
        kwargs.setdefault("init_cfg", dict(type="Normal", layer=["Conv2d", "DeformConv2d"], std=0.01, override=centre))
        super().__init__(anchor_generator=squares, **kwargs)
        self.strides, self.centre_cell = strides, centre_cell
        self.loss_centre, self.loss_coarse = MODELS.build(loss_centre), MODELS.build(loss_coarse)

    def _init_layers(self) -> None:
        self.coarse_conv = nn.Conv2d(self.in_channels, self.feat_channels, 3, padding=1)
        self.coarse_centre = nn.Conv2d(self.feat_channels, 1, 1)
        self.coarse_box = nn.Conv2d(self.feat_channels, 5, 1)
        # mmcv wants a batch that its step divides.
        self.align_conv = DeformConv2d(self.in_channels, self.feat_channels, 3, padding=1, im2col_step=1)
        self.rpn_cls = nn.Conv2d(self.feat_channels, self.cls_out_channels, 1)
        self.rpn_reg = nn.Conv2d(self.feat_channels, 5, 1)

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], ...]:
        """For each level: objectness (B, 1, H, W), deltas (B, 5, H, W), centre logits (B, 1, H, W), log distances
        with an angle (B, 5, H, W), and the coarse rboxes (B, H x W, 5) that those stand for.
        """
        return multi_apply(self._forward_level, x, self._squares(x), self.strides)

    def _squares(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """For each level (H x W, 3): the centre of each cell, and the base length."""
        priors = self.prior_generator.grid_priors([level.shape[-2:] for level in maps], device=maps[0].device)
        return [level.tensor[:, :3] for level in priors]

    def _forward_level(self, x: Tensor, squares: Tensor, stride: int) -> tuple[Tensor, ...]:
        hidden = F.relu(self.coarse_conv(x))
        coarse = self.coarse_box(hidden).float()
        raw, points = flatten_levels([coarse.detach()]), squares[:, :2]
        distances = raw[..., :4].exp().clamp(1 / _MAX_RATIO, _MAX_RATIO) * squares[:, 2:]
        anchors = _least_turned(distances_to_rbox(points, distances, raw[..., 4]))
        offsets = alignment_offsets(points, anchors, stride).mT.unflatten(2, x.shape[2:])
        aligned = F.relu(self.align_conv(x.contiguous(), offsets.contiguous())).to(x.dtype)
        return self.rpn_cls(aligned).float(), self.rpn_reg(aligned).float(), self.coarse_centre(hidden), coarse, anchors

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        centres: Sequence[Tensor],
        coarse: Sequence[Tensor],
        anchors: Sequence[Tensor],
        batch_gt_instances: Sequence[InstanceData],
        batch_img_metas: Sequence[dict[str, Any]],
        batch_gt_instances_ignore: Any = None,
    ) -> dict[str, Any]:
        _, valid = self.get_anchors([level.shape[-2:] for level in centres], batch_img_metas, centres[0].device)
        by_image = [[RotatedBoxes(level) for level in image] for image in zip(*anchors, strict=True)]
        *targets, samples = self.get_targets(
            by_image, valid, batch_gt_instances, batch_img_metas, batch_gt_instances_ignore
        )
        loss_cls, loss_bbox = multi_apply(
            self.loss_by_feat_single, cls_scores, bbox_preds, anchors, *targets, avg_factor=samples
        )
        losses = self._coarse_losses(centres, coarse, batch_gt_instances)
        return {**losses, "loss_rpn_cls": loss_cls, "loss_rpn_bbox": loss_bbox}

    def _coarse_losses(
        self, centres: Sequence[Tensor], coarse: Sequence[Tensor], batch: Sequence[InstanceData]
    ) -> dict[str, Tensor]:
        squares = torch.cat(self._squares(centres))
        positives, targets = [], []
        for instances in batch:
            boxes = _least_turned(object_boxes(instances))
            owners = region_owners(squares[:, :2], squares[:, 2], boxes, self.centre_cell)
            positives.append(owners >= 0)
            held, boxes = squares[owners >= 0], boxes[owners[owners >= 0]]
            ratios = (rbox_to_distances(held[:, :2], boxes) / held[:, 2:]).clamp(1 / _MAX_RATIO, _MAX_RATIO)
            targets.append(torch.cat([ratios.log(), boxes[:, 4:]], 1))
        positive = torch.cat(positives)
        logits, predicted = (flatten_levels(maps).flatten(0, 1).float() for maps in (centres, coarse))
        count = reduce_mean(positive.float().sum()).clamp(min=1)
        # The mean over the four distances, plus the angle.
        predicted, weights = predicted[positive], predicted.new_tensor([[0.25, 0.25, 0.25, 0.25, 1]])
        return {
            "loss_centre": self.loss_centre(logits, (~positive).long(), avg_factor=len(logits) / _POINTS_PER_UNIT),
            "loss_coarse": self.loss_coarse(predicted, torch.cat(targets), weights, avg_factor=count),
        }

    @torch.no_grad()
    def predict_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        centres: Sequence[Tensor],
        coarse: Sequence[Tensor],
        anchors: Sequence[Tensor],
        batch_img_metas: Sequence[dict[str, Any]],
        cfg: Any = None,
        rescale: bool = False,
    ) -> list[InstanceData]:
        """Each level's best boxes by objectness, ranked for NMS by the mean of that and the centre score."""
        cfg, results = cfg or self.test_cfg, []
        for image, meta in enumerate(batch_img_metas):
            found = []
            for level, maps in enumerate(zip(cls_scores, centres, bbox_preds, strict=True)):
                objectness, centre, deltas = (each[image].flatten(1).T for each in maps)
                best = objectness[:, 0].argsort(descending=True)[: cfg["nms_pre"] if cfg["nms_pre"] > 0 else None]
                boxes = self.bbox_coder.decode(anchors[level][image, best], deltas[best], meta["img_shape"])
                scores = (objectness[best, 0].sigmoid() + centre[best, 0].sigmoid()) / 2
                found.append(InstanceData(bboxes=boxes, scores=scores, level_ids=torch.full_like(best, level)))
            results.append(self._bbox_post_process(InstanceData.cat(found), cfg, rescale, img_meta=meta))
        return results


@MODELS.register_module()
class EnlargedRoIExtractor(RotatedSingleRoIExtractor):
    """Pool each RoI with some of its surroundings.

    Args:
        factors: For the side h and the side w, in MMRotate's order.
        **kwargs: `RotatedSingleRoIExtractor`'s arguments.
    """

    def __init__(self, factors: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.factors = tuple(factors)

    def forward(self, feats: Sequence[Tensor], rois: Tensor) -> Tensor:
        return super().forward(feats, self.roi_rescale(rois, self.factors))
