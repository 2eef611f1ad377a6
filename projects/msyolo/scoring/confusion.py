"""Which classes are taken for which, and which boxes are right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msyolo.structures import Detections, Truth

from .matching import FALSE_ALARM, HIT, IGNORED, assign
from .pool import Pool, flatten, overlapping_pairs


def confusion_matrix(truths: Sequence[Truth], detections: Sequence[Detections], class_count: int) -> np.ndarray:
    """(C + 1, C + 1) counts by true class (row) and detected class (column), where the last of each is background.

    The diagonal holds the hits of AP50. Detections that are left then take free objects of other classes, by the same
    rule. Difficult objects, and the detections on them, are not counted.
    """
    objects, found = Pool.join(truths, class_count), Pool.join(detections, class_count)
    difficult = flatten([truth.difficult for truth in truths], bool)
    i, j = _paired(found, objects, flatten([image.scores for image in detections], np.float64), difficult)

    matrix = np.zeros((class_count + 1, class_count + 1), np.int64)
    np.add.at(matrix, (objects.labels[j[~difficult[j]]], found.labels[i[~difficult[j]]]), 1)
    np.add.at(matrix[:, -1], np.delete(objects.labels, np.union1d(j, np.flatnonzero(difficult))), 1)
    np.add.at(matrix[-1], np.delete(found.labels, i), 1)
    return matrix


def outcomes(truth: Truth, found: Detections, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """In one image, each detection's outcome (D,) under AP50's rule, and which objects (G,) are missed."""
    i, j = _paired(Pool.join([found], class_count), Pool.join([truth], class_count), found.scores, truth.difficult)
    same = found.labels[i] == truth.labels[j]
    kinds, missed = np.full(len(found.scores), FALSE_ALARM), ~truth.difficult
    kinds[i[same]] = np.where(truth.difficult[j[same]], IGNORED, HIT)
    missed[j[same]] = False
    return kinds, missed


def _paired(found: Pool, objects: Pool, scores: np.ndarray, difficult: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The detections and objects (M,) that match at IoU 0.5: within each class first, and then across classes."""
    pairs, _ = overlapping_pairs(*(replace(pool, labels=np.zeros_like(pool.labels)) for pool in (found, objects)))
    pairs = pairs.take(pairs.overlaps >= 0.5)
    i, j, overlaps = pairs
    order = np.lexsort((-j, -overlaps, difficult[j], i, -scores[i], found.labels[i] != objects.labels[j]))
    return assign(pairs.take(order), difficult)
