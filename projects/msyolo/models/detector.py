"""The one-stage detector that joins a backbone, a neck and a YOLO head."""

from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.models.detectors import BaseDetector
from torch import Tensor

from msyolo.config.editing import kind
from msyolo.nn.layout import channels_last
from msyolo.registry import MODELS

from .backbones import YOLO11Backbone, YOLOv8Backbone
from .batches import BatchPreprocessor, Collate
from .heads import YOLOHead, YOLOOBBHead
from .necks import YOLO11Neck, YOLOv8Neck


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
        preprocessor: Any = data_preprocessor
        if preprocessor and kind(preprocessor) == "DetDataPreprocessor":
            preprocessor = BatchPreprocessor(
                **{key: preprocessor[key] for key in preprocessor.keys() - {"type", "_scope_"}}
            )
        BaseDetector.__init__(self, data_preprocessor=preprocessor, init_cfg=init_cfg)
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
        channels_last(self)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return super().extract_feat(batch_inputs.contiguous(memory_format=torch.channels_last))

    def collate(self) -> Collate | None:
        """What packs this model's training batches, unless a part of it needs OpenMMLab's data samples."""
        given, head = self.data_preprocessor, self.bbox_head
        if not (isinstance(given, BatchPreprocessor) and not given.batch_augments and has_yolo_head(self)):
            return None
        return Collate(
            head.oriented, head.num_classes, given.device.type != "cpu", given.pad_size_divisor, given.pad_bgr
        )

    def train_step(self, data: Any, optim_wrapper: Any) -> dict[str, Tensor]:
        if getattr(optim_wrapper, "cuda_graphs", False):
            return optim_wrapper.replay_step(self, *self.data_preprocessor.upload(data))
        return super().train_step(data, optim_wrapper)


def has_yolo_head(model: Any) -> bool:
    """A subclass may predict in its own way, so it does not count."""
    return type(getattr(model, "bbox_head", None)) in (YOLOHead, YOLOOBBHead)


def is_all_yolo(model: Any) -> bool:
    """Whether the backbone and the neck are known to trace to a graph that takes any size."""
    parts = type(model.backbone), type(getattr(model, "neck", None))
    return parts[0] in (YOLO11Backbone, YOLOv8Backbone) and parts[1] in (YOLO11Neck, YOLOv8Neck)
