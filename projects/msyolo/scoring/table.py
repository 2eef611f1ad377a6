"""Scores as a plain-text table."""

from collections.abc import Mapping
from typing import Any

_COLUMNS = {"P": "precision", "R": "recall", "F1": "f1", "AP50": "AP50", "AP75": "AP75", "AP50_95": "AP50_95"}
_PROTOCOLS = {
    "mAP50": "polygon IoU 0.5, COCO's matching and 101 recall points",
    "mAP75": "the same at IoU 0.75",
    "mAP50_95": "the same, averaged over IoU 0.5 to 0.95 (COCO's AP)",
    "mAP50_small": "mAP50 for objects under 32 x 32 px",
    "mAP50_voc07": "VOC's matching and 11 recall points (the DOTA and DIOR-R leaderboards' rule)",
    "mAP50_probiou": "mAP50 with ProbIoU for polygon IoU (Ultralytics' overlap)",
}


def format_table(scores: Mapping[str, Any]) -> str:
    """Lay out the result of `score`: a row per class, their mean, and each protocol's score. A dash means undefined."""
    per_class = scores["per_class"]
    overall = {key.removeprefix("m"): value for key, value in scores.items()}
    overall["objects"] = sum(row["objects"] for row in per_class.values())
    rows = [["class", "objects", *_COLUMNS]]
    for name, row in [*per_class.items(), ("all", overall)]:
        rows.append([name, str(row["objects"]), *(fraction(row[key]) for key in _COLUMNS.values())])
    width = max(len(row[0]) for row in rows)
    lines = [name.ljust(width) + "".join(cell.rjust(9) for cell in cells) for name, *cells in rows]
    lines += ["", *(f"{key:<14}{fraction(scores[key]):>5}  {rule}" for key, rule in _PROTOCOLS.items())]
    if scores["f1_confidence"] is not None:
        lines.append(f"P, R and F1 are at confidence {scores['f1_confidence']:.3g}, where the mean F1 is best.")
    if cause := scores.get("likely_cause"):
        lines += ["", f"mAP is near 0. The likely cause: {cause}"]
    return "\n".join(lines)


def fraction(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
