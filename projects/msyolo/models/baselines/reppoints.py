"""What MMRotate's RepPoints family needs in order to train on small images, and on images with no objects."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.task_modules import AssignResult
from mmengine.structures import InstanceData
from mmrotate.models import dense_heads, task_modules
from torch import Tensor

from msyolo.models.dense import flatten_levels
from msyolo.registry import MODELS, TASK_UTILS


@TASK_UTILS.register_module()
class SASAssigner(task_modules.SASAssigner):
    """SASM's assigner, where a level with fewer than `topk` points joins the finer level before it.

    MMRotate's crashes on such a level, so on images of 256 px or less. Its head recognises the assigner by its bare
    name, so a config says ``dict(type="SASAssigner", _scope_="msyolo", topk=9)``.
    """

    def assign(
        self, pred_instances: InstanceData, num_level_priors: Sequence[int], *args: Any, **kwargs: Any
    ) -> AssignResult:
        counts = list(num_level_priors)
        while len(counts) > 1 and counts[-1] < self.topk:
            counts[-2:] = [sum(counts[-2:])]
        return super().assign(pred_instances, counts, *args, **kwargs)


@MODELS.register_module()
class OrientedRepPointsHead(dense_heads.OrientedRepPointsHead):
    """Oriented RepPoints' head, which also learns from a batch with no objects. MMRotate's gives it no loss."""

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        pts_preds_init: list[Tensor],
        pts_preds_refine: list[Tensor],
        base_feat: list[Tensor],
        batch_gt_instances: list[InstanceData],
        *args: Any,
    ) -> dict[str, Any]:
        losses = super().loss_by_feat(
            cls_scores, pts_preds_init, pts_preds_refine, base_feat, batch_gt_instances, *args
        )
        if not any(map(len, batch_gt_instances)):
            scores = flatten_levels(cls_scores).flatten(0, 1)
            background = torch.full((len(scores),), self.num_classes, device=scores.device)
            losses["loss_cls"] = self.loss_cls(scores, background, avg_factor=len(batch_gt_instances))
        return losses
