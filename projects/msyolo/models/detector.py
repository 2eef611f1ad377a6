"""The one-stage detector that joins a backbone, a neck and a YOLO head."""

from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.models.detectors import BaseDetector
from torch import Tensor

from msyolo.registry import MODELS


@MODELS.register_module()
class YOLODetector(SingleStageDetector):
    """A `SingleStageDetector` that runs channels-last, and whose parts take their widths from the part before.

    A neck with no `in_channels` gets the backbone's `scale` and `out_channels`, and a head with none gets the neck's
    `out_channels`. The head's `strides` are the backbone's. So ``model.backbone.scale`` alone resizes the model.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        neck: dict[str, Any],
        bbox_head: dict[str, Any],
        train_cfg: dict[str, Any] | None = None,
        test_cfg: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: Any = None,
    ) -> None:
        BaseDetector.__init__(self, data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.backbone = MODELS.build(backbone)
        if "in_channels" not in neck:
            neck = {"scale": self.backbone.scale, "in_channels": self.backbone.out_channels, **neck}
        self.neck = MODELS.build(neck)
        if "in_channels" not in bbox_head:
            bbox_head = {"in_channels": self.neck.out_channels, **bbox_head}
        if hasattr(self.backbone, "strides"):
            bbox_head = {"strides": self.backbone.strides, **bbox_head}
        self.bbox_head = MODELS.build({**bbox_head, "train_cfg": train_cfg, "test_cfg": test_cfg})
        self.train_cfg, self.test_cfg = train_cfg, test_cfg
        torch.nn.Module.to(self, memory_format=torch.channels_last)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return super().extract_feat(batch_inputs.contiguous(memory_format=torch.channels_last))
