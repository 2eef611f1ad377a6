"""Scores as a plain-text table."""

from collections.abc import Mapping
from typing import Any

_COLUMNS = {"P": "precision", "R": "recall", "F1": "f1", "AP50": "AP50", "AP75": "AP75", "AP50_95": "AP50_95"}


def format_table(scores: Mapping[str, Any]) -> str:
    """Lay out the result of `score`: a row per class, their mean, and the summary scores. A dash means undefined."""
    per_class = scores["per_class"]
    overall = {key.removeprefix("m"): value for key, value in scores.items()}
    overall["objects"] = sum(row["objects"] for row in per_class.values())
    rows = [["class", "objects", *_COLUMNS]]
    for name, row in [*per_class.items(), ("all", overall)]:
        rows.append([name, str(row["objects"]), *(_fraction(row[key]) for key in _COLUMNS.values())])
    width = max(len(row[0]) for row in rows)
    lines = [name.ljust(width) + "".join(cell.rjust(9) for cell in cells) for name, *cells in rows]
    lines += ["", "  ".join(f"{key} {_fraction(value)}" for key, value in scores.items() if key.startswith("mAP"))]
    if scores["f1_confidence"] is not None:
        lines.append(f"P, R and F1 are at confidence {scores['f1_confidence']:.3g}, where the mean F1 is best.")
    return "\n".join(lines)


def _fraction(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
