"""FCOSR (Li et al. 2021): an anchor-free head whose labels are assigned by each object's Gaussian."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import Scale
from mmdet.models.dense_heads import AnchorFreeHead
from mmdet.models.utils import multi_apply
from mmdet.utils import reduce_mean
from mmengine.structures import InstanceData
from mmrotate.structures import RotatedBoxes
from torch import Tensor, nn

from msyolo.geometry import polygon_to_hbox, rbox_iou, rbox_to_polygon, to_box_frame
from msyolo.models.baselines.assigning import best_claims, gather_targets, object_boxes
from msyolo.models.dense import flatten_levels
from msyolo.registry import MODELS, TASK_UTILS

# The ellipse at this height of the Gaussian spans 99% of the short side, so it always lies inside the box.
_ELLIPSE = 0.23


@TASK_UTILS.register_module()
class EllipseAssigner:
    """FCOSR's ellipse sampling, multi-level sampling and fuzzy sample assignment.

    Args:
        reach: A level takes the points whose farthest side of the upright hull is `reach` / 2 to `reach` strides
            away: 64 to 128 px at stride 16. The finest level has no lower limit, and the coarsest no upper one.
    """

    def __init__(self, reach: float = 8) -> None:
        self.reach = reach

    @torch.no_grad()
    def assign(self, points: Tensor, strides: Tensor, boxes: Tensor) -> Tensor:
        """For `points` (A, 2) with their levels' `strides` (A,): an index (A,) into rboxes `boxes` (G, 5), or -1."""
        low = torch.where(strides == strides.min(), 0, self.reach / 2 * strides)
        high = torch.where(strides == strides.max(), math.inf, self.reach * strides)

        def claims(chunk: Tensor) -> Tensor:
            w, h = chunk[..., 2], chunk[..., 3]
            short = torch.minimum(w, h)
            along, across = to_box_frame(points, chunk)
            # The variances are w x short / 12 and h x short / 12, which shortens long objects.
            log_gaussian = -6 / short * (along.square() / w + across.square() / h)

            left, top, right, bottom = polygon_to_hbox(rbox_to_polygon(chunk)).unbind(-1)
            x, y = points.unbind(-1)
            farthest = torch.maximum(torch.maximum(x - left, right - x), torch.maximum(y - top, bottom - y))
            on_level = (farthest > low) & ((farthest <= high) | (short < 2 * strides))

            # A contested point goes to the highest Gaussian over the geometric mean of the shortened sides.
            heights = log_gaussian - (short.square() * w * h).log() / 4
            return heights.where(on_level & (log_gaussian >= math.log(_ELLIPSE)), -math.inf)

        return best_claims(boxes, points, claims)[0]


@TASK_UTILS.register_module()
class CentreOffsetCoder:
    """Boxes given as the centre's offset from a point, the two sides and the angle, in pixels and radians."""

    encode_size = 5

    def decode(self, points: Tensor, predictions: Tensor, max_shape: Any = None) -> RotatedBoxes:
        """`points` (A, 2) and `predictions` (..., A, 5) -> rboxes, which are never clipped to `max_shape`."""
        return RotatedBoxes(predictions + F.pad(points, (0, 3)), clone=False)


@MODELS.register_module()
class FCOSRHead(AnchorFreeHead):
    """FCOS's two towers with no centerness: the class score learns the box's IoU. It takes `AnchorFreeHead`'s
    arguments, with an `EllipseAssigner` in `train_cfg`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scales = nn.ModuleList(Scale() for _ in self.strides)
        if self.train_cfg:
            self.assigner = TASK_UTILS.build(self.train_cfg["assigner"])

    def _init_predictor(self) -> None:
        self.conv_cls = nn.Conv2d(self.feat_channels, self.cls_out_channels, 3, padding=1)
        self.conv_reg = nn.Conv2d(self.feat_channels, 5, 3, padding=1)

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """For each level, in float32: class logits (B, classes, H, W) and boxes (B, 5, H, W) for the coder."""
        return multi_apply(self._forward_level, x, self.scales, self.strides)

    def _forward_level(self, x: Tensor, scale: Scale, stride: int) -> tuple[Tensor, Tensor]:
        logits, raw, _, _ = self.forward_single(x)
        offset, size, angle = raw.float().split([2, 2, 1], 1)
        boxes = [scale(offset) * stride, (F.elu(scale(size)) + 1) * stride, angle.fmod(math.pi / 2)]
        return logits.float(), torch.cat(boxes, 1)

    def get_targets(self, points: Tensor, batch_gt_instances: Sequence[InstanceData]) -> tuple[Tensor, Tensor]:
        """For `points` (A, 4) of x, y and the stride twice: classes (B x A,) and the positives' rboxes (P, 5)."""
        owners = [self.assigner.assign(points[:, :2], points[:, 2], object_boxes(each)) for each in batch_gt_instances]
        return gather_targets(owners, batch_gt_instances, self.num_classes)

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        batch_gt_instances: Sequence[InstanceData],
        batch_img_metas: Sequence[dict[str, Any]],
        batch_gt_instances_ignore: Any = None,
    ) -> dict[str, Tensor]:
        logits = flatten_levels(cls_scores).flatten(0, 1)
        sizes = [level.shape[-2:] for level in cls_scores]
        points = torch.cat(self.prior_generator.grid_priors(sizes, device=logits.device, with_stride=True))
        labels, targets = self.get_targets(points, batch_gt_instances)
        positive = labels < self.num_classes
        boxes = self.bbox_coder.decode(points[:, :2], flatten_levels(bbox_preds)).tensor.flatten(0, 1)[positive]

        ious = rbox_iou(boxes.detach(), targets, aligned=True)
        quality = logits.new_zeros(len(labels)).masked_scatter(positive, ious)
        count = reduce_mean(positive.float().sum()).clamp(min=1)
        return {
            "loss_cls": self.loss_cls(logits, (labels, quality), avg_factor=count),
            "loss_bbox": self.loss_bbox(boxes, targets, ious, avg_factor=reduce_mean(ious.sum())),
        }
