"""The metric that scores every detector the same way."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.evaluator import BaseMetric
from mmengine.structures import InstanceData
from torch import Tensor

from msyolo.errors import UserError
from msyolo.formats import Sample
from msyolo.geometry import polygon_to_hbox, polygon_to_rbox, to_polygons
from msyolo.registry import METRICS
from msyolo.structures import Detections, Truth

from .results import Results


def to_detections(predicted: Any) -> Detections:
    """A data sample's `pred_instances`, with any box type, as plain arrays."""
    boxes = get_box_tensor(predicted["bboxes"])
    parts = to_polygons(boxes.float()), predicted["scores"].float(), predicted["labels"]
    return Detections(*(part.cpu().numpy() for part in parts))


def data_sample(sample: Sample, found: Detections, box_width: int) -> DetDataSample:
    """An image's labels and detections for any OpenMMLab metric, in boxes of the model's own kind."""

    def boxes(polygons: np.ndarray) -> Tensor:
        corners = torch.tensor(polygons, dtype=torch.float32)
        return {4: polygon_to_hbox, 5: polygon_to_rbox}.get(box_width, lambda each: each.flatten(1))(corners)

    truth = InstanceData(bboxes=boxes(sample.polygons), labels=torch.tensor(sample.labels))
    rows = zip(
        (truth.bboxes if box_width == 4 else sample.polygons.reshape(-1, 8)).tolist(),
        sample.labels.tolist(),
        sample.difficult.tolist(),
        strict=True,
    )
    meta = {
        "img_id": sample.name,
        "img_path": str(sample.image),
        "ori_shape": (sample.height, sample.width),
        "instances": [{"bbox": box, "bbox_label": label, "ignore_flag": int(flag)} for box, label, flag in rows],
        "truth": Truth.of(sample),
        "found": found,
    }
    difficult = torch.tensor(sample.difficult)
    predicted = InstanceData(
        bboxes=boxes(found.polygons), scores=torch.tensor(found.scores), labels=torch.tensor(found.labels)
    )
    return DetDataSample(
        metainfo=meta, gt_instances=truth[~difficult], ignored_instances=truth[difficult], pred_instances=predicted
    )


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Score predictions on a `FolderDataset` with `msyolo.scoring`. The main process keeps them as `latest`."""

    default_prefix = "msyolo"
    latest: Results

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "truth" not in sample:
                raise UserError("msyolo.DetectionMetric needs a msyolo.FolderDataset with test_mode=True")
            found = sample.get("found") or to_detections(sample["pred_instances"])
            self.results.append((sample["img_id"], sample["truth"], found))

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        names, truths, detections = zip(*results, strict=True)
        self.latest = Results(names, truths, detections, self.dataset_meta["classes"])
        return {key: value for key, value in self.latest.scores.items() if isinstance(value, float)}
