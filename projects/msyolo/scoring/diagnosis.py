"""Why a score is near 0. Each usual mistake is undone in turn, to see whether the boxes then fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from msyolo.structures import Detections, Truth

from ..defaults import SCORE_THR
from ..geometry import hbox_to_polygon, polygon_to_hbox
from .confusion import confusion_matrix

NEAR_ZERO = 0.05
_IMAGES = 200
_FITS = 0.3  # the share of the objects that a repair must find

Repair = tuple[str, Sequence[Truth], Sequence[Detections]]


def likely_cause(truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]) -> str:
    """The cause and its remedy, for a test set that has objects to find and an mAP50 under `NEAR_ZERO`."""
    if not any(len(found.scores) for found in detections):
        return "there are no detections. Train for longer, or lower the detector's score threshold."
    if all(abs(found.polygons).max(initial=0) <= 2 for found in detections):
        return "the boxes are normalised to 0..1. Give them in pixels."
    both = [i for i, truth in enumerate(truths) if len(detections[i].scores) and not truth.difficult.all()]
    if len(both) < _FITS * sum(not truth.difficult.all() for truth in truths):
        return f"only {len(both)} of the images with objects have detections. Check the split, and that testing ended."
    both = both[:: len(both) // _IMAGES + 1]
    # As many of the best detections as there are objects, so that a flood of guesses cannot fit by chance.
    best = [detections[i].take(np.argsort(-detections[i].scores)[: len(truths[i].labels)]) for i in both]
    truths = [truths[i] for i in both]

    counts = confusion_matrix(truths, best, len(classes))[:-1]
    mistaken = counts[:, :-1] - np.diag(counts.diagonal())
    if mistaken.sum() > max(_FITS * counts.sum(), counts.trace()):
        true, given = np.unravel_index(mistaken.argmax(), mistaken.shape)
        return (
            f"the boxes fit but their classes do not: {classes[true]} is mostly found as {classes[given]}. "
            "Check the order of the classes."
        )
    fits = {cause: _share_found(labels, found, len(classes)) for cause, labels, found in _repairs(truths, best)}
    cause = max(fits, key=lambda cause: round(fits[cause], 1))
    if fits[cause] > max(_FITS, 2 * counts.trace() / counts.sum()):
        return cause
    if counts.trace() > _FITS * counts.sum():
        return "many objects are found, but false alarms outrank them or most classes get no hit. See each class's row."
    if max(found.scores.max() for found in best) < SCORE_THR:
        return f"no detection scores {SCORE_THR}, so the model has barely learned. Train for more epochs."
    return "the boxes lie elsewhere than the objects. The model is undertrained, or was run on other images or sizes."


def _repairs(truths: Sequence[Truth], best: Sequence[Detections]) -> Iterator[Repair]:
    """Each mistake, with the labels and detections as they would be without it. The first wins a tie."""

    def moved(polygons: Sequence[np.ndarray]) -> list[Detections]:
        return [replace(found, polygons=each) for found, each in zip(best, polygons, strict=True)]

    boxes = [found.polygons.astype(np.float64) for found in best]
    yield "x and y are swapped.", truths, moved([each[..., ::-1] for each in boxes])
    mirrored = [each * (1, -1) + each.mean(1, keepdims=True) * (0, 2) for each in boxes]
    yield "the angles have the wrong sign. A positive angle turns clockwise on screen.", truths, moved(mirrored)
    turned = [(each - each.mean(1, keepdims=True))[..., ::-1] * (1, -1) + each.mean(1, keepdims=True) for each in boxes]
    yield "the boxes are turned by 90 degrees: width and height are swapped.", truths, moved(turned)
    yield (
        "one side has upright boxes and the other oriented ones. Score an upright detector on upright labels.",
        [replace(truth, polygons=_upright(truth.polygons)) for truth in truths],
        moved([_upright(each) for each in boxes]),
    )
    # A resize scales each image's coordinates by a factor of its own, which the distances from the origin show.
    ratios = np.array([_reach(each) / _reach(truth.polygons) for each, truth in zip(boxes, truths, strict=True)])
    typical = np.median(ratios)
    for factors in (np.full_like(ratios, typical), ratios) if not 0.95 < typical < 1.05 else ():
        yield (
            f"the coordinates are {'' if np.ptp(factors) == 0 else 'about '}{typical:.2g} times the labels', "
            "as in a resized image. Give them in the original image's pixels.",
            truths,
            moved([each / factor for each, factor in zip(boxes, factors, strict=True)]),
        )


def _upright(polygons: np.ndarray) -> np.ndarray:
    return hbox_to_polygon(polygon_to_hbox(torch.tensor(polygons))).numpy()


def _reach(polygons: np.ndarray) -> float:
    return max(float(np.linalg.norm(polygons.mean(1), axis=1).mean()), 1e-6)


def _share_found(truths: Sequence[Truth], detections: Sequence[Detections], class_count: int) -> float:
    counts = confusion_matrix(truths, detections, class_count)[:-1]
    return counts.trace() / counts.sum()
