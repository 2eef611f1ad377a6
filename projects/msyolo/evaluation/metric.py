"""The metric that scores every detector the same way."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from msyolo.errors import UserError
from msyolo.formats import write_task1
from msyolo.geometry import to_polygons
from msyolo.registry import METRICS
from msyolo.scoring import Detections, format_table, score


def to_detections(predicted: Any) -> Detections:
    """A data sample's `pred_instances`, with any box type, as plain arrays."""
    boxes = getattr(predicted["bboxes"], "tensor", predicted["bboxes"])
    parts = to_polygons(boxes.float()), predicted["scores"].float(), predicted["labels"]
    return Detections(*(part.cpu().numpy() for part in parts))


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Score predictions on a `FolderDataset` with `msyolo.scoring`, and log the table per class.

    Args:
        out_dir: Where to write `metrics.json` and `predictions/Task1_<class>.txt`. None writes nothing.
    """

    default_prefix = "msyolo"

    def __init__(self, out_dir: str | None = None, collect_device: str = "cpu", prefix: str | None = None) -> None:
        super().__init__(collect_device, prefix)
        self.out_dir = out_dir

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "truth" not in sample:
                raise UserError("msyolo.DetectionMetric needs a msyolo.FolderDataset with test_mode=True")
            self.results.append((sample["img_id"], sample["truth"], to_detections(sample["pred_instances"])))

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        names, truths, detections = zip(*results, strict=True)
        classes = self.dataset_meta["classes"]
        scores = score(truths, detections, classes)
        print_log("\n" + format_table(scores), "current")
        if self.out_dir is not None:
            rows = (
                (name, each.polygons, each.scores, each.labels) for name, each in zip(names, detections, strict=True)
            )
            write_task1(Path(self.out_dir, "predictions"), classes, rows)
            Path(self.out_dir, "metrics.json").write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
        return {key: value for key, value in scores.items() if isinstance(value, float)}
