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
    def trace(cls, scores: np.ndarray, outcomes: np.ndarray, objects: int) -> Curve:
        """From ranked scores (D,) and outcomes (D,), for a class with at least one object to find."""
        counted = outcomes != IGNORED
        hits = np.cumsum(outcomes[counted] == HIT)
        made = np.arange(1, len(hits) + 1)
        return cls(scores[counted], hits / made, hits / objects, 2 * hits / (made + objects))

    def envelope(self, recalls: np.ndarray = COCO_RECALLS) -> np.ndarray:
        """The PR curve as it is drawn and averaged: the best precision at each of the given recalls or beyond."""
        return envelope(self.precision, self.recall, recalls)

    def at(self, confidence: float | np.ndarray) -> np.ndarray:
        """Precision, recall and F1 (3, ...) of the detections that score at least this; zeros when there are none."""
        made = np.searchsorted(-self.scores, -confidence, side="right")
        return np.array([np.append(0, rate)[made] for rate in (self.precision, self.recall, self.f1)])


def envelope(precision: np.ndarray, recall: np.ndarray, recalls: np.ndarray) -> np.ndarray:
    """From (D,) points in the order of rising recall, the best precision at each of `recalls` or beyond."""
    best = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    return best[np.searchsorted(recall, recalls)]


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
