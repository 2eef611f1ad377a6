"""Any OpenMMLab detector as a `Network`, run as `tools/test.py` runs it."""

from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample

from msyolo.evaluation.metric import to_detections
from msyolo.scoring import Detections


class StockNetwork:
    """Such a detector suppresses inside its own forward pass, so `decode` has little left to do."""

    runtime = "torch"
    precision = "float32"

    def __init__(self, model: Any, device: torch.device) -> None:
        self.model = model.to(device)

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
