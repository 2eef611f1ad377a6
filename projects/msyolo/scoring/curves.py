"""Precision and recall along one class's ranked detections, and the numbers that sum them up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .matching import HIT, IGNORED

# Built as the reference tools build them, since their rounding (0.30000000000000004) decides borderline recalls.
COCO_RECALLS = np.linspace(0, 1, 101)
VOC07_RECALLS = np.arange(0, 1.1, 0.1)


@dataclass(frozen=True)
class Curve:
    """Precision, recall and F1 after each detection of a class, as (D,) arrays in the order of falling score."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray

    @classmethod
    def trace(cls, scores: np.ndarray, outcomes: np.ndarray, objects: int) -> "Curve":
        """From ranked scores (D,) and outcomes (D,), for a class with at least one object to find."""
        counted = outcomes != IGNORED
        hits = np.cumsum(outcomes[counted] == HIT)
        made = np.arange(1, len(hits) + 1)
        return cls(scores[counted], hits / made, hits / objects, 2 * hits / (made + objects))

    def average_precision(self, recalls: np.ndarray) -> float:
        """The mean, over the given recalls, of the best precision at that recall or beyond."""
        best = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return float(best[np.searchsorted(self.recall, recalls)].mean())

    def at(self, confidence: float | None) -> tuple[float, float, float]:
        """Precision, recall and F1 of the detections that score at least this; zeros when there are none."""
        last = -1 if confidence is None else int(np.count_nonzero(self.scores >= confidence)) - 1
        if last < 0:
            return 0.0, 0.0, 0.0
        return float(self.precision[last]), float(self.recall[last]), float(self.f1[last])


def best_confidence(curves: Sequence[Curve]) -> float | None:
    """The one score threshold with the best mean F1 over the classes, or None without any hit."""
    if not any(curve.f1.any() for curve in curves):
        return None
    scores = np.concatenate([curve.scores for curve in curves])
    gains = np.concatenate([np.diff(curve.f1, prepend=0) for curve in curves])
    # A threshold admits equal scores together.
    levels, level = np.unique(-scores, return_inverse=True)
    totals = np.bincount(level, gains).cumsum()
    # Rounding lets the highest threshold win a tie, whatever error the running sum has gathered.
    return float(-levels[totals.round(10).argmax()])
