"""Every score of a test set, per class and averaged."""

from collections.abc import Collection, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from msyolo.structures import Detections, Truth

from ..errors import UserError
from .curves import COCO_RECALLS, VOC07_RECALLS, Curve, best_confidence
from .matching import FALSE_ALARM, IGNORED, match_coco, match_voc
from .pool import Pool, flatten, overlapping_pairs

_THRESHOLDS = [percent / 100 for percent in range(50, 100, 5)]
_SMALL_AREA = 32 * 32


class Verdicts(NamedTuple):
    """What one rule makes of a test set."""

    outcomes: np.ndarray  # (D,), by class and then by falling score
    counted: np.ndarray  # (G,), the objects to find
    recalls: np.ndarray  # where its AP samples the curve


class Matches:
    """One `Detections` against one `Truth` per image, matched once under every rule. It keeps no boxes.

    Attributes:
        rules: For each key such as mAP50, the verdicts whose APs it averages.
        spans: Each class's part of `confidences` (D,), `images` (D,) and the verdicts' outcomes.
    """

    def __init__(self, truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]) -> None:
        if len(truths) != len(detections):
            raise UserError(f"There are labels for {len(truths)} images but detections for {len(detections)}")
        objects, found = Pool.join(truths, len(classes)), Pool.join(detections, len(classes))
        difficult = flatten([truth.difficult for truth in truths], bool)
        scores = flatten([image.scores for image in detections], np.float64)
        exact, gaussian = overlapping_pairs(found, objects)

        # Classes never compete, so one ranking by class and then by falling score serves them all.
        order = np.lexsort((-scores, found.labels))
        ranks = np.argsort(order)
        bounds = np.searchsorted(found.labels[order], range(len(classes) + 1)).tolist()
        self.classes, self.image_count = tuple(classes), len(truths)
        self.spans = [slice(*bounds[label : label + 2]) for label in range(len(classes))]
        self.confidences, self.images = scores[order], found.images[order]
        self.object_labels, self.object_images = objects.labels, objects.images

        def verdicts(outcomes: np.ndarray, ignored: np.ndarray = difficult) -> Verdicts:
            return Verdicts(outcomes[order], ~ignored, COCO_RECALLS)

        none = np.zeros_like(difficult)
        not_small = difficult | (objects.areas >= _SMALL_AREA)
        (small,) = match_coco(exact, ranks, [0.5], difficult, not_small)
        small[(small == FALSE_ALARM) & (found.areas >= _SMALL_AREA)] = IGNORED
        coco = list(map(verdicts, match_coco(exact, ranks, _THRESHOLDS, difficult, difficult)))
        self.rules = {
            "mAP50": coco[:1],
            "mAP75": [coco[_THRESHOLDS.index(0.75)]],
            "mAP50_95": coco,
            "mAP50_small": [verdicts(small, not_small)],
            "mAP50_voc07": [verdicts(match_voc(exact, ranks, 0.5, difficult))._replace(recalls=VOC07_RECALLS)],
            "mAP50_voc07_all": [verdicts(match_voc(exact, ranks, 0.5, none), none)._replace(recalls=VOC07_RECALLS)],
            "mAP50_probiou": list(map(verdicts, match_coco(gaussian, ranks, [0.5], difficult, difficult))),
        }

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """The curve behind AP50, for each class that has objects to find."""
        return self._trace(self.rules["mAP50"][0])

    def mean_envelope(self) -> np.ndarray:
        """(101,) precision at the recalls 0, 0.01, ..., 1, averaged over the classes. Its mean is mAP50."""
        return np.mean([curve.envelope() for curve in self.curves.values()] or [np.zeros_like(COCO_RECALLS)], axis=0)

    def scores(self) -> dict[str, Any]:
        """As `score` gives them."""
        averages = {key.removeprefix("m"): self._average_precisions(rule) for key, rule in self.rules.items()}
        confidence = best_confidence(list(self.curves.values()))
        level = np.inf if confidence is None else confidence
        points = {name: curve.at(level).tolist() for name, curve in self.curves.items()}
        rates = {key: {name: points[name][i] for name in points} for i, key in enumerate(("precision", "recall", "f1"))}
        return {
            **{f"m{key}": _mean(column.values()) for key, column in averages.items()},
            **{key: _mean(column.values()) for key, column in rates.items()},
            "f1_confidence": confidence,
            "per_class": {
                name: {"objects": total, "detections": span.stop - span.start}
                | {key: column.get(name) for key, column in (averages | rates).items()}
                for name, span, total in zip(self.classes, self.spans, self._count(self.rules["mAP50"][0]), strict=True)
            },
        }

    def _count(self, verdicts: Verdicts) -> list[int]:
        return np.bincount(self.object_labels[verdicts.counted], minlength=len(self.classes)).tolist()

    def _trace(self, verdicts: Verdicts) -> dict[str, Curve]:
        rows = zip(self.classes, self.spans, self._count(verdicts), strict=True)
        return {name: Curve.trace(self.confidences[own], verdicts.outcomes[own], n) for name, own, n in rows if n}

    def _average_precisions(self, rule: list[Verdicts]) -> dict[str, float]:
        columns = [
            {name: curve.envelope(verdicts.recalls).mean() for name, curve in self._trace(verdicts).items()}
            for verdicts in rule
        ]
        return {name: fmean(column[name] for column in columns) for name in columns[0]}


def score(truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]) -> dict[str, Any]:
    """Score one `Detections` against one `Truth` per image. The result is ready for JSON.

    It has the fractions mAP50, mAP75, mAP50_95, mAP50_small, mAP50_voc07, mAP50_voc07_all, mAP50_probiou, precision,
    recall and f1, and the f1_confidence at which the last three hold. per_class maps each name to its own fractions
    (AP50 and so on) and its counts of objects and detections. A score with no object to find is None and stays out of
    the means.
    """
    return Matches(truths, detections, classes).scores()


def _mean(values: Collection[float]) -> float | None:
    return fmean(values) if values else None
