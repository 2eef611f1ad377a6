"""Every score of a test set, per class and averaged."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..errors import UserError
from .curves import COCO_RECALLS, VOC07_RECALLS, Curve, best_confidence
from .matching import FALSE_ALARM, IGNORED, match_coco, match_voc
from .pool import Pool, flatten, overlapping_pairs
from .records import Detections, Truth

_THRESHOLDS = [percent / 100 for percent in range(50, 100, 5)]
_SMALL_AREA = 32 * 32


def score(truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]) -> dict[str, Any]:
    """Score one `Detections` against one `Truth` per image. The result is ready for JSON.

    It has the fractions mAP50, mAP75, mAP50_95, mAP50_small, mAP50_voc07, mAP50_probiou, precision, recall and f1, and
    the f1_confidence at which the last three hold. per_class maps each name to its own fractions (AP50 and so on) and
    its counts of objects and detections. A score with no object to find is None and stays out of the means.
    """
    if len(truths) != len(detections):
        raise UserError(f"There are labels for {len(truths)} images but detections for {len(detections)}")
    objects, found = Pool.join(truths, len(classes)), Pool.join(detections, len(classes))
    difficult = flatten([truth.difficult for truth in truths], bool)
    scores = flatten([image.scores for image in detections], np.float64)
    exact, gaussian = overlapping_pairs(found, objects)

    # Classes never compete, so one ranking by class and then by falling score serves them all.
    order = np.lexsort((-scores, found.labels))
    ranks = np.argsort(order)
    members = np.split(order, np.searchsorted(found.labels[order], range(1, len(classes))))

    def count(ignored: np.ndarray) -> list[int]:
        return np.bincount(objects.labels[~ignored], minlength=len(classes)).tolist()

    def trace(outcomes: np.ndarray, ignored: np.ndarray = difficult) -> dict[str, Curve]:
        """The curve of each class that has objects to find."""
        rows = zip(classes, members, count(ignored), strict=True)
        return {name: Curve.trace(scores[own], outcomes[own], total) for name, own, total in rows if total}

    not_small = difficult | (objects.areas >= _SMALL_AREA)
    small = match_coco(exact, ranks, 0.5, difficult, not_small)
    small[(small == FALSE_ALARM) & (found.areas >= _SMALL_AREA)] = IGNORED

    curves = trace(match_coco(exact, ranks, 0.5, difficult, difficult))
    ap = {0.5: _average_precisions(curves)}
    for threshold in _THRESHOLDS[1:]:
        ap[threshold] = _average_precisions(trace(match_coco(exact, ranks, threshold, difficult, difficult)))
    averages = {
        "AP50": ap[0.5],
        "AP75": ap[0.75],
        "AP50_95": {name: fmean(column[name] for column in ap.values()) for name in curves},
        "AP50_small": _average_precisions(trace(small, not_small)),
        "AP50_voc07": _average_precisions(trace(match_voc(exact, ranks, 0.5, difficult)), VOC07_RECALLS),
        "AP50_probiou": _average_precisions(trace(match_coco(gaussian, ranks, 0.5, difficult, difficult))),
    }
    confidence = best_confidence(list(curves.values()))
    points = {name: curve.at(confidence) for name, curve in curves.items()}
    rates = {key: {name: points[name][i] for name in points} for i, key in enumerate(("precision", "recall", "f1"))}
    return {
        **{f"m{key}": _mean(column.values()) for key, column in averages.items()},
        **{key: _mean(column.values()) for key, column in rates.items()},
        "f1_confidence": confidence,
        "per_class": {
            name: {"objects": total, "detections": len(own)}
            | {key: column.get(name) for key, column in (averages | rates).items()}
            for name, own, total in zip(classes, members, count(difficult), strict=True)
        },
    }


def _average_precisions(curves: dict[str, Curve], recalls: np.ndarray = COCO_RECALLS) -> dict[str, float]:
    return {name: curve.average_precision(recalls) for name, curve in curves.items()}


def _mean(values: Collection[float]) -> float | None:
    return fmean(values) if values else None
