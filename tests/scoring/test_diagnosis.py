from dataclasses import replace

import numpy as np
import pytest
import torch

from msyolo.geometry import hbox_to_polygon, polygon_to_hbox, rbox_to_polygon
from msyolo.scoring import Detections, Truth, score
from msyolo.scoring.confusion import confusion_matrix
from msyolo.scoring.diagnosis import NEAR_ZERO, likely_cause

CLASSES = ("ship", "plane", "tank")
RBOXES = np.random.default_rng(0).uniform([100, 100, 60, 10, 0.4], [900, 900, 90, 15, 0.6], (20, 3, 5))
LABELS = np.arange(3)


def corners(rboxes):
    return rbox_to_polygon(torch.tensor(np.reshape(rboxes, (-1, 5)), dtype=torch.float64)).numpy()


def detections(rboxes=RBOXES, change=lambda polygons: polygons, confidence=0.9, labels=LABELS):
    return [Detections(change(corners(each)), np.full(3, confidence), labels) for each in rboxes]


def upright(polygons):
    return hbox_to_polygon(polygon_to_hbox(torch.tensor(polygons))).numpy()


@pytest.mark.parametrize(
    ("cause", "found"),
    [
        ("no detections", [each.take([]) for each in detections()]),
        ("normalised", detections(change=lambda polygons: polygons / 1000)),
        ("only 1 of the images", [each.take([0] * (i == 0)) for i, each in enumerate(detections())]),
        ("ship is mostly found as plane", detections(labels=np.array([1, 2, 0]))),
        ("x and y are swapped", detections(change=lambda polygons: polygons[..., ::-1])),
        ("wrong sign", detections(RBOXES * [1, 1, 1, 1, -1])),
        ("turned by 90", detections(RBOXES[..., [0, 1, 3, 2, 4]])),
        ("upright", detections(change=upright)),
        ("are 0.64 times", detections(change=lambda polygons: polygons * 0.64)),
        (
            "are about 0.6 times",
            [replace(d, polygons=d.polygons * (0.41 + i / 50)) for i, d in enumerate(detections())],
        ),
        ("barely learned", detections(RBOXES[::-1], confidence=0.02)),
        ("lie elsewhere", detections(RBOXES[::-1])),
    ],
)
def test_each_usual_mistake_is_named(cause, found):
    truths = [Truth(corners(each), LABELS, np.zeros(3, bool)) for each in RBOXES]
    assert score(truths, found, CLASSES)["mAP50"] < NEAR_ZERO
    assert cause in likely_cause(truths, found, CLASSES)


def test_the_confusion_matrix_counts_hits_mix_ups_misses_and_false_alarms():
    def squares(*xs):
        return corners([[x, 0, 20, 20, 0] for x in xs])

    truth = Truth(squares(0, 100, 200, 300, 400), np.array([0, 0, 1, 1, 1]), np.array([0, 0, 0, 1, 1], bool))
    # The first object is also taken for a tank, with a higher score, which must not cost it its hit.
    found = Detections(squares(0, 1, 100, 300, 500), np.array([0.9, 0.5, 0.8, 0.7, 0.6]), np.array([2, 0, 1, 1, 0]))
    assert confusion_matrix([truth], [found], 3).tolist() == [[1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0], [1, 0, 1, 0]]
