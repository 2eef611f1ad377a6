"""GGHL (Huang et al. 2022): YOLOv3 without anchors, whose labels come from each object's Gaussian heat map."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.models.backbones.csp_darknet import SPPBottleneck
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.necks import YOLOV3Neck
from mmdet.models.task_modules import MlvlPointGenerator
from mmdet.structures.bbox import bbox2distance, bbox_overlaps, distance2bbox
from mmengine.model import bias_init_with_prob, normal_init
from mmengine.structures import InstanceData
from mmrotate.models.task_modules.coders import GVFixCoder
from mmrotate.structures import QuadriBoxes
from torch import Tensor, nn
from torchvision.ops import drop_block2d

from msyolo.geometry import polygon_to_hbox, rbox_to_polygon, to_box_frame
from msyolo.models.baselines.assigning import best_claims, object_boxes
from msyolo.models.dense import flatten_levels
from msyolo.registry import MODELS

_LAYERS: dict[str, Any] = {"norm_cfg": {"type": "BN"}, "act_cfg": {"type": "LeakyReLU", "negative_slope": 0.1}}
_LEVELS = {8: (0, 82, 4), 16: (69, 329, 3), 32: (274, math.inf, 2)}
"""By stride: the range of the hull's longer side in an 800 px input, and the window's largest radius in cells."""
_MIN_HEAT, _UPRIGHT, _SMOOTHING, _BLOCK = 0.05, 0.9, 0.01, 3
_MAX_LOG_DISTANCE = 8
"""Far beyond any image. It keeps areas finite."""


def _radii(hulls: Tensor, stride: int) -> Tensor:
    """Half the size of hboxes (..., 4) in cells, clipped to the level's limits -> (..., 2)."""
    return ((hulls[..., 2:] - hulls[..., :2]) / (2 * stride)).clamp(1, _LEVELS[stride][2])


def heat_owners(points: Tensor, stride: int, boxes: Tensor, input_size: int) -> tuple[Tensor, Tensor]:
    """For one level's cell centres (A, 2): an index (A,) into rboxes `boxes` (G, 5) or -1, and that object's heat F."""
    low, high = (limit * input_size / 800 for limit in _LEVELS[stride][:2])
    cells = (points / stride).floor()

    def heats(chunk: Tensor) -> Tensor:
        hulls = polygon_to_hbox(rbox_to_polygon(chunk))
        longer = (hulls[..., 2:] - hulls[..., :2]).amax(-1)
        centre = (chunk[..., :2] / stride).floor()
        in_window = (cells - centre).abs() <= _radii(hulls, stride) + 1
        inside = (in_window & (points > hulls[..., :2]) & (points < hulls[..., 2:])).all(-1)
        offsets = torch.stack(to_box_frame(cells, torch.cat([centre, chunk[..., 2:]], -1)), -1)
        deviations = (chunk[..., 2:4] / (2 * stride)) ** 0.7 / 2
        heat = (-(offsets / deviations).square().sum(-1) / 2).exp()
        return heat.where(inside & (longer > low) & (longer <= high), 0)

    owners, best = best_claims(boxes, points, heats, _MIN_HEAT)
    return owners, best.where(owners >= 0, 0)


class GlidingCoder:
    """A box as four distances from a point to its upright hull, four gliding ratios, and its share of the hull's area.

    A ratio places a corner on the hull's top, right, bottom or left side, going clockwise.
    """

    encode_size = 9

    def encode(self, points: Tensor, boxes: Tensor) -> Tensor:
        """`points` (P, 2) and rboxes (P, 5) -> (P, 9)."""
        corners = rbox_to_polygon(boxes)
        hulls = polygon_to_hbox(corners)
        share = (boxes[:, 2:4] / (hulls[:, 2:] - hulls[:, :2])).prod(1, keepdim=True)
        gliding = GVFixCoder().encode(corners.flatten(1)).where(share <= _UPRIGHT, 0)
        return torch.cat([bbox2distance(points, hulls), gliding, share], 1)

    def decode(self, points: Tensor, predictions: Tensor, max_shape: Any = None) -> QuadriBoxes:
        """`points` (P, 2) and `predictions` (P, 9) -> quadrilaterals, which are never clipped to `max_shape`."""
        distances, gliding, share = predictions.split([4, 4, 1], 1)
        return QuadriBoxes(GVFixCoder().decode(distance2bbox(points, distances), gliding.where(share <= _UPRIGHT, 0)))


@MODELS.register_module()
class GGHLNeck(YOLOV3Neck):
    """YOLOv3's neck with spatial pyramid pooling on the top level. It takes and gives its maps finest first.

    Args:
        drop_rate: The share of each output that DropBlock clears in training.
    """

    def __init__(self, in_channels: Sequence[int], out_channels: Sequence[int], drop_rate: float = 0.1) -> None:
        super().__init__(len(in_channels), in_channels[::-1], out_channels[::-1], **_LAYERS)
        self.drop_rate = drop_rate
        # It starts with the 1x1 convolution that it replaces.
        self.detect1.conv3 = SPPBottleneck(2 * out_channels[-1], out_channels[-1], **_LAYERS)

    def forward(self, feats: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(
            drop_block2d(level, self.drop_rate, _BLOCK, training=self.training and min(level.shape[2:]) >= _BLOCK)
            for level in reversed(super().forward(feats))
        )


@MODELS.register_module()
class GGHLHead(BaseDenseHead):
    """A class branch and a box branch for each of the strides 8, 16 and 32, with GGHL's joint loss.

    Args:
        in_channels: Of the three levels, finest first.
    """

    use_sigmoid_cls = True

    def __init__(
        self, num_classes: int, in_channels: Sequence[int], train_cfg: Any = None, test_cfg: Any = None
    ) -> None:
        super().__init__()
        self.num_classes = self.cls_out_channels = num_classes
        self.train_cfg, self.test_cfg, self.strides = train_cfg, test_cfg, list(_LEVELS)
        self.prior_generator, self.bbox_coder = MlvlPointGenerator(self.strides), GlidingCoder()
        self.loss_cls = nn.BCEWithLogitsLoss(reduction="none")

        def branch(width: int, outputs: int) -> nn.Sequential:
            return nn.Sequential(
                ConvModule(width, 2 * width, 3, padding=1, **_LAYERS), nn.Conv2d(2 * width, outputs, 1)
            )

        self.cls_branches = nn.ModuleList(branch(width, num_classes) for width in in_channels)
        self.box_branches = nn.ModuleList(branch(width, 10) for width in in_channels)

    def init_weights(self) -> None:
        super().init_weights()
        branch: Any
        for branch in (*self.cls_branches, *self.box_branches):
            normal_init(branch[-1], std=0.01)
        for branch in self.box_branches:
            nn.init.constant_(branch[-1].bias[-1:], bias_init_with_prob(0.01))  # objectness

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """For each level, in float32: class logits (B, classes, H, W), boxes (B, 9, H, W) for the coder, and
        objectness logits (B, 1, H, W).
        """
        logits, boxes, objectness = [], [], []
        for level, cls, box, stride in zip(x, self.cls_branches, self.box_branches, self.strides, strict=True):
            distances, gliding, share, present = box(level).float().split([4, 4, 1, 1], 1)
            distances = distances.clamp(max=_MAX_LOG_DISTANCE).exp() * stride
            logits.append(cls(level).float())
            boxes.append(torch.cat([distances, gliding.sigmoid(), F.hardsigmoid(share)], 1))
            objectness.append(present)
        return logits, boxes, objectness

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        objectness: Sequence[Tensor],
        batch_gt_instances: Sequence[InstanceData],
        batch_img_metas: Sequence[dict[str, Any]],
        batch_gt_instances_ignore: Any = None,
    ) -> dict[str, Tensor]:
        grids = self.prior_generator.grid_priors([each.shape[-2:] for each in cls_scores], device=cls_scores[0].device)
        terms = [
            self._losses(logits, boxes, present, points, stride, instances, meta["img_shape"][:2])
            for *maps, points, stride in zip(cls_scores, bbox_preds, objectness, grids, self.strides, strict=True)
            for logits, boxes, present, instances, meta in zip(
                *(flatten_levels([each]) for each in maps), batch_gt_instances, batch_img_metas, strict=True
            )
        ]
        totals = torch.stack(terms).sum(0) / len(batch_img_metas)
        return dict(zip(("loss_cls", "loss_bbox", "loss_obj"), totals, strict=True))

    def _losses(
        self,
        logits: Tensor,
        predicted: Tensor,
        objectness: Tensor,
        points: Tensor,
        stride: int,
        instances: InstanceData,
        shape: Sequence[int],
    ) -> Tensor:
        """The class, box and objectness losses (3,) of one level of one image, whose outputs are (A, channels)."""
        boxes = object_boxes(instances)
        owners, heat = heat_owners(points, stride, boxes, max(shape))
        positive = owners >= 0
        logits, predicted, points, owners, heat = (each[positive] for each in (logits, predicted, points, owners, heat))
        targets = self.bbox_coder.encode(points, boxes[owners])
        is_true = F.one_hot(instances.labels[owners], self.num_classes).bool()

        hulls, found = distance2bbox(points, targets[:, :4]), distance2bbox(points, predicted[:, :4])
        # A hull can reach beyond the image, and must not get a negative weight.
        smallness = 2 - ((hulls[:, 2:] - hulls[:, :2]).prod(1) / math.prod(shape)).clamp(max=1)
        e1 = smallness * (1 - bbox_overlaps(found, hulls, "giou", is_aligned=True))
        e2, e3 = (part.sum(1) for part in (predicted - targets)[:, 4:].square().split([4, 1], 1))
        log_quality = -(e1 + e2 + e3).clamp(min=1e-6)[:, None]
        size_weight = math.log(2) / _radii(hulls, stride).prod(1).sqrt().log1p()

        sides = F.smooth_l1_loss(predicted[:, :4] / stride, targets[:, :4] / stride, reduction="none").sum(1)
        box_weight = size_weight * (heat + logits.detach()[is_true].sigmoid()) / 2
        loss_bbox = (e1 + e2 + 16 * e3 + 0.2 * smallness * sides) * box_weight

        # The logit of probability x G, written so that it stays finite.
        joint = log_quality - torch.logaddexp(-logits, (-log_quality.expm1()).log())
        smoothed = is_true * (1 - _SMOOTHING) + _SMOOTHING / self.num_classes
        loss_cls = self.loss_cls(joint.where(is_true, logits), smoothed).sum(1) * size_weight

        wanted, objectness = positive.float(), objectness[:, 0]
        weight = torch.ones_like(wanted).masked_scatter(positive, (heat + log_quality.detach()[:, 0].exp()) / 2)
        loss_obj = 2 * weight * self.loss_cls(objectness, wanted) * (wanted - objectness.sigmoid()).square()
        return torch.stack([loss_cls.sum(), loss_bbox.sum(), loss_obj.sum()]) / max(len(owners), 1)

    def predict_by_feat(
        self, cls_scores: Sequence[Tensor], bbox_preds: Sequence[Tensor], objectness: Sequence[Tensor], **kwargs: Any
    ) -> list[InstanceData]:
        # Classes learn only on objects. As a score factor, objectness would count only after the best had been chosen.
        scores = [(cls.sigmoid() * each.sigmoid()).logit() for cls, each in zip(cls_scores, objectness, strict=True)]
        return super().predict_by_feat(scores, bbox_preds, **kwargs)
