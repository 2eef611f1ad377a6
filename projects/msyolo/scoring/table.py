"""Scores as a plain-text table."""

from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

_COLUMNS = {"P": "precision", "R": "recall", "F1": "f1", "AP50": "AP50", "AP75": "AP75", "AP50_95": "AP50_95"}
_PROTOCOLS = {
    "mAP50": "polygon IoU 0.5, COCO's matching and 101 recall points",
    "mAP75": "the same at IoU 0.75",
    "mAP50_95": "the same, averaged over IoU 0.5 to 0.95 (COCO's AP)",
    "mAP50_small": "mAP50 for objects under 32 x 32 px",
    "mAP50_voc07": "VOC's matching and 11 recall points (the DOTA-v1.0 and DIOR-R leaderboards' rule)",
    "mAP50_voc07_all": "the same, counting difficult objects (the rule of DOTA-v1.5)",
    "mAP50_probiou": "mAP50 with ProbIoU for polygon IoU (older Ultralytics)",
}


def format_table(scores: Mapping[str, Any]) -> str:
    """Lay out the result of `score`: a row per class, their mean, and each protocol's score. A dash means undefined."""
    per_class = scores["per_class"]
    overall = {key.removeprefix("m"): value for key, value in scores.items()}
    overall["objects"] = sum(row["objects"] for row in per_class.values())
    rows = [
        [name, row["objects"], *(fraction(row[key]) for key in _COLUMNS.values())]
        for name, row in [*per_class.items(), ("all", overall)]
    ]
    alignment = ["left", *["right"] * (len(_COLUMNS) + 1)]
    lines = [tabulate(rows, ["class", "objects", *_COLUMNS], "plain", disable_numparse=True, colalign=alignment), ""]
    lines += [f"{key:<16}{fraction(scores.get(key)):>5}  {rule}" for key, rule in _PROTOCOLS.items()]
    lines += [
        f"{key} {value:.3f}  the config's own evaluator" for key, value in scores.get("own_evaluator", {}).items()
    ]
    if scores["f1_confidence"] is not None:
        lines.append(f"P, R and F1 are at confidence {scores['f1_confidence']:.3g}, where the mean F1 is best.")
    if cause := scores.get("likely_cause"):
        lines += ["", f"mAP is near 0. The likely cause: {cause}"]
    return "\n".join(lines)


def fraction(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
