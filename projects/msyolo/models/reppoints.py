"""What MMRotate's RepPoints family needs in order to train on small images."""

from collections.abc import Sequence
from typing import Any

from mmdet.models.task_modules import AssignResult
from mmengine.structures import InstanceData
from mmrotate.models import task_modules

from msyolo.registry import TASK_UTILS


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
