"""Which classes are taken for which."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msyolo.structures import Detections, Truth

from .matching import assign
from .pool import Pool, flatten, overlapping_pairs


def confusion_matrix(truths: Sequence[Truth], detections: Sequence[Detections], class_count: int) -> np.ndarray:
    """(C + 1, C + 1) counts by true class (row) and detected class (column), where the last of each is background.

    The diagonal holds the hits of AP50. Detections that are left then take free objects of other classes, by the same
    rule. Difficult objects, and the detections on them, are not counted.
    """
    objects, found = Pool.join(truths, class_count), Pool.join(detections, class_count)
    difficult = flatten([truth.difficult for truth in truths], bool)
    scores = flatten([image.scores for image in detections], np.float64)
    pairs, _ = overlapping_pairs(*(replace(pool, labels=np.zeros_like(pool.labels)) for pool in (found, objects)))
    pairs = pairs.take(pairs.overlaps >= 0.5)
    i, j, overlaps = pairs
    order = np.lexsort((-j, -overlaps, difficult[j], i, -scores[i], found.labels[i] != objects.labels[j]))
    i, j = assign(pairs.take(order), difficult)

    matrix = np.zeros((class_count + 1, class_count + 1), np.int64)
    np.add.at(matrix, (objects.labels[j[~difficult[j]]], found.labels[i[~difficult[j]]]), 1)
    np.add.at(matrix[:, -1], np.delete(objects.labels, np.union1d(j, np.flatnonzero(difficult))), 1)
    np.add.at(matrix[-1], np.delete(found.labels, i), 1)
    return matrix
