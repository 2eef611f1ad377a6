"""The files that testing writes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msyolo.defaults import SCORE_THR
from msyolo.files import replacing
from msyolo.formats.writers.task1 import write_task1, zip_task1
from msyolo.scoring.confusion import confusion_matrix
from msyolo.viz.charts import plot_confusion, plot_f1, plot_precision_recall

from .results import Results

METRICS, PREDICTIONS, SUBMISSION = "metrics.json", "predictions", "submission.zip"
_CHARTS = "pr_curve.png", "f1_curve.png", "confusion_matrix.png"


def write_report(results: Results, out: Path, labelled: bool) -> None:
    """Write the Task1 files, and then the charts and scores, or without labels the zip to submit.

    The scores come last and an earlier run's go first, so they never lie beside another run's predictions.
    """
    for name in (METRICS, SUBMISSION, *_CHARTS):
        (out / name).unlink(missing_ok=True)
    rows = zip(results.names, results.detections, strict=True)
    write_task1(out / PREDICTIONS, results.classes, ((name, d.polygons, d.scores, d.labels) for name, d in rows))
    if not labelled:
        zip_task1(out / PREDICTIONS, out / SUBMISSION)
        return
    best = results.scores["f1_confidence"]
    confidence = SCORE_THR if best is None else best
    confident = [found.take(found.scores >= confidence) for found in results.detections]
    counts = confusion_matrix(results.truths, confident, len(results.classes))
    pr_curve, f1_curve, matrix = (out / name for name in _CHARTS)
    plot_precision_recall(results.matches, pr_curve)
    plot_f1(results.matches, best, f1_curve)
    plot_confusion(counts, results.classes, confidence, matrix)
    write_scores(results.scores, out)


def write_scores(scores: Mapping[str, Any], out: Path) -> None:
    with replacing(out / METRICS) as partial:
        partial.write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
