"""The metric that scores every detector the same way."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from msyolo.errors import UserError
from msyolo.geometry import to_polygons
from msyolo.registry import METRICS
from msyolo.scoring import Detections, format_table

from .report import write_report
from .results import Results, merge_placed


def to_detections(predicted: Any) -> Detections:
    """A data sample's `pred_instances`, with any box type, as plain arrays."""
    boxes = getattr(predicted["bboxes"], "tensor", predicted["bboxes"])
    parts = to_polygons(boxes.float()), predicted["scores"].float(), predicted["labels"]
    return Detections(*(part.cpu().numpy() for part in parts))


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Score predictions on a `FolderDataset` with `msyolo.scoring`, after merging any tiles, and log the table.

    Args:
        out_dir: Where to write the scores, the Task1 files and the charts. None writes nothing.
    """

    default_prefix = "msyolo"

    def __init__(self, out_dir: str | None = None, collect_device: str = "cpu", prefix: str | None = None) -> None:
        super().__init__(collect_device, prefix)
        self.out_dir = out_dir

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "scene" not in sample:
                raise UserError("msyolo.DetectionMetric needs a msyolo.FolderDataset with test_mode=True")
            found = to_detections(sample["pred_instances"])
            self.results.append({key: sample[key] for key in ("scene", "truth", "placement")} | {"found": found})

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        truths = {each["scene"]: each["truth"] for each in results if each["truth"] is not None}
        parts: dict[str, list[Any]] = {name: [] for name in truths}
        for each in results:
            parts[each["scene"]].append((each["placement"], each["found"]))
        detections = [merge_placed(tiles) if tiles[0][0] else tiles[0][1] for tiles in parts.values()]
        whole = Results(list(truths), list(truths.values()), detections, self.dataset_meta["classes"])
        labelled = self.dataset_meta["labelled"]
        if self.out_dir is not None:
            write_report(whole, Path(self.out_dir), labelled)
        if not labelled:
            return {}
        print_log("\n" + format_table(whole.scores), "current")
        return {key: value for key, value in whole.scores.items() if isinstance(value, float)}
