"""Any OpenMMLab detector as a `Network`, run as `tools/test.py` runs it."""

from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample

from msyolo.evaluation.metric import to_detections
from msyolo.models import YOLO11Backbone, YOLO11Neck, YOLOHead, YOLOOBBHead, YOLOv8Backbone, YOLOv8Neck
from msyolo.structures import Detections


def has_yolo_head(model: Any) -> bool:
    """A subclass may predict in its own way, so it does not count."""
    return type(getattr(model, "bbox_head", None)) in (YOLOHead, YOLOOBBHead)


def is_all_yolo(model: Any) -> bool:
    """Whether the backbone and the neck are known to trace to a graph that takes any size."""
    parts = type(model.backbone), type(getattr(model, "neck", None))
    return parts[0] in (YOLO11Backbone, YOLOv8Backbone) and parts[1] in (YOLO11Neck, YOLOv8Neck)


class StockNetwork:
    """Such a detector suppresses inside its own forward pass, so `decode` has little left to do."""

    runtime = "torch"
    precision = "float32"

    def __init__(self, model: Any, device: torch.device) -> None:
        self.model = model.to(device)
        # A config may leave the padding to its pipeline, and a neck needs sides that halve evenly.
        preprocessor = model.data_preprocessor
        preprocessor.pad_size_divisor = max(getattr(preprocessor, "pad_size_divisor", 1), 32)

    def prepare(self, images: np.ndarray) -> np.ndarray:
        return images

    @torch.no_grad()
    def run(self, images: np.ndarray, score_thr: float) -> Any:
        for module in self.model.modules():
            if "score_thr" in (getattr(module, "test_cfg", None) or {}):
                module.test_cfg["score_thr"] = score_thr
        shape = images.shape[1:3]
        meta = {"img_shape": shape, "ori_shape": shape, "scale_factor": (1.0, 1.0)}
        inputs = list(torch.from_numpy(images).permute(0, 3, 1, 2))
        return self.model.test_step({"inputs": inputs, "data_samples": [DetDataSample(metainfo=meta) for _ in inputs]})

    def decode(self, output: Any, score_thr: float) -> list[Detections]:
        found = (sample.pred_instances for sample in output)
        return [to_detections(each[each.scores > score_thr]) for each in found]
