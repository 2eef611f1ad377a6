"""Decide which detections are hits, by COCO's rule or by PASCAL VOC's.

Both rules take `ranks` (D,), each detection's place in the order of falling score, and give its outcome (D,).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

FALSE_ALARM, HIT, IGNORED = 0, 1, 2


class Pairs(NamedTuple):
    """A sparse matrix of overlaps, as three (P,) arrays."""

    detections: np.ndarray
    objects: np.ndarray
    overlaps: np.ndarray

    def take(self, index: np.ndarray) -> Pairs:
        """Select or reorder pairs."""
        return Pairs(*(column[index] for column in self))


def match_coco(
    pairs: Pairs, ranks: np.ndarray, thresholds: Sequence[float], difficult: np.ndarray, ignored: np.ndarray
) -> Iterator[np.ndarray]:
    """For each threshold, each detection in turn takes the free object that it overlaps most, by at least that.

    An `ignored` (G,) object is taken only when no other is left. Of those, the `difficult` (G,) are never used up.
    """
    pairs = pairs.take(pairs.overlaps >= min(thresholds))
    # Between equal overlaps pycocotools takes the later object.
    pairs = pairs.take(np.lexsort((-pairs.objects, -pairs.overlaps, ignored[pairs.objects], ranks[pairs.detections])))
    for threshold in thresholds:
        detections, objects = assign(pairs.take(pairs.overlaps >= threshold), difficult)
        outcomes = np.full(len(ranks), FALSE_ALARM, np.int8)
        outcomes[detections] = np.where(ignored[objects], IGNORED, HIT)
        yield outcomes


def assign(pairs: Pairs, difficult: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The detections and objects (M,) of each pair, in turn, whose two sides are still free. `difficult` stay free."""
    matches: dict[int, int] = {}
    taken: set[int] = set()
    columns = (pairs.detections.tolist(), pairs.objects.tolist(), difficult[pairs.objects].tolist())
    for detection, target, reusable in zip(*columns, strict=True):
        if detection not in matches and (reusable or target not in taken):
            matches[detection] = target
            taken.add(target)
    return np.fromiter(matches, np.int64), np.fromiter(matches.values(), np.int64)


def match_voc(pairs: Pairs, ranks: np.ndarray, threshold: float, difficult: np.ndarray) -> np.ndarray:
    """Each detection claims the object that it overlaps most, by more than the threshold, and the first claim wins.

    A later claim is a false alarm even when a second object is free. Claims on `difficult` (G,) objects are ignored.
    """
    pairs = pairs.take(pairs.overlaps > threshold)
    pairs = pairs.take(np.lexsort((pairs.objects, -pairs.overlaps, ranks[pairs.detections])))
    claims = pairs.take(np.unique(ranks[pairs.detections], return_index=True)[1])
    outcomes = np.full(len(ranks), FALSE_ALARM, np.int8)
    outcomes[claims.detections[np.unique(claims.objects, return_index=True)[1]]] = HIT
    outcomes[claims.detections[difficult[claims.objects]]] = IGNORED
    return outcomes
