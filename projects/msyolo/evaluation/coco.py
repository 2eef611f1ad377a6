"""MMRotate's COCO metric on a folder's labels. Without an `ann_file`, its own opens them with the wrong class."""

import tempfile
from typing import Any

from faster_coco_eval import COCO
from mmrotate import evaluation


class RotatedCocoMetric(evaluation.RotatedCocoMetric):
    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        for number, (truth, found) in enumerate(results):
            truth["img_id"] = found["img_id"] = number
        with tempfile.TemporaryDirectory() as folder:
            self._coco_api = COCO(self.gt_to_coco_json([truth for truth, _ in results], f"{folder}/labels"))
        try:
            return super().compute_metrics(results)
        finally:
            self._coco_api = None  # so that the next validation collects the labels again
