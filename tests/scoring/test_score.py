import json
import math

import numpy as np
import pytest
import shapely
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats

from msyolo.errors import UserError
from msyolo.geometry import polygon_to_rbox, probiou, rbox_to_polygon
from msyolo.scoring import Detections, Matches, Truth, format_table, paired_bootstrap, pool, score
from msyolo.scoring.bootstrap import gap_interval, reweighted

CLASSES = ("ship", "plane", "tank")
SUMMARY = (
    "mAP50",
    "mAP75",
    "mAP50_95",
    "mAP50_small",
    "mAP50_voc07",
    "mAP50_voc07_all",
    "mAP50_probiou",
    "precision",
    "recall",
    "f1",
)


def corners(rboxes):
    return rbox_to_polygon(torch.tensor(np.reshape(rboxes, (-1, 5)), dtype=torch.float64)).numpy()


def truth(rboxes, labels=0, difficult=False):
    return Truth(corners(rboxes), np.full(len(rboxes), labels), np.full(len(rboxes), difficult))


def found(rboxes, scores=0.9, labels=0):
    return Detections(corners(rboxes), np.full(len(rboxes), scores), np.full(len(rboxes), labels))


def square(x):
    return [x, 0, 20, 20, 0]


def crowded_set(seed, upright=False):
    """Crowded images with duplicates, strays and equal scores. Upright ones are on a grid, so that overlaps tie too."""
    rng = np.random.default_rng(seed)
    truths, detections = [], []
    for count in [0, 1, 8, 8, 20, 20, 40]:
        boxes = rng.uniform([0, 0, 15, 15, -0.4], [50, 50, 50, 50, 0.4], (count, 5))
        labels = rng.integers(0, 3, count)
        copied = rng.integers(0, max(count, 1), 3 * count)
        near = boxes[copied] + rng.normal(0, [2, 2, 2, 2, 0.1], (len(copied), 5))
        guesses = np.concatenate([near, rng.uniform([0, 0, 15, 15, -2], [50, 50, 50, 50, 2], (5, 5))])
        if upright:
            # Sides are multiples of 3, so no area is exactly 32 x 32, which pycocotools counts as small.
            boxes, guesses = ((side / 3).round() * [3, 3, 3, 3, 0] for side in (boxes, guesses))
        truths.append(truth(boxes, labels, False if upright else rng.random(count) < 0.2))
        guessed = np.concatenate([labels[copied], rng.integers(0, 3, 5)])
        detections.append(found(guesses, rng.random(len(guesses)).round(2), guessed))
    return truths, detections


def coco(images):
    annotations = []
    for number, image in enumerate(images):
        for i, polygon in enumerate(image.polygons):
            (x, y), (w, h) = polygon.min(0), np.ptp(polygon, axis=0)
            entry = {"image_id": number, "category_id": int(image.labels[i]), "bbox": [x, y, w, h], "area": w * h}
            extra = {"score": image.scores[i]} if isinstance(image, Detections) else {"iscrowd": 0}
            annotations.append({"id": len(annotations) + 1, **entry, **extra})
    result = COCO()
    result.dataset = {
        "images": [{"id": i} for i in range(len(images))],
        "categories": [{"id": i} for i in range(len(CLASSES))],
        "annotations": annotations,
    }
    result.createIndex()
    return result


def coco_precisions(evaluation):
    """AP by (threshold, class, size)."""
    evaluation.params.maxDets = [10**6]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0].mean(1)


def column(scores, key):
    return [scores["per_class"][name][key] for name in CLASSES]


def literal_voc07(truths, detections, label):
    ranked = [
        (confidence, number, shapely.Polygon(polygon))
        for number, image in enumerate(detections)
        for polygon, confidence, own in zip(image.polygons, image.scores, image.labels, strict=True)
        if own == label
    ]
    total = sum(((image.labels == label) & ~image.difficult).sum() for image in truths)
    seen, hits, misses, points = set(), 0, 0, []
    for _, number, shape in sorted(ranked, key=lambda entry: -entry[0]):
        image, best, target = truths[number], 0, None
        for i in np.flatnonzero(image.labels == label):
            other = shapely.Polygon(image.polygons[i])
            overlap = shape.intersection(other).area / shape.union(other).area
            if overlap > best:
                best, target = overlap, i
        if best > 0.5 and image.difficult[target]:
            continue
        if best > 0.5 and (number, target) not in seen:
            seen.add((number, target))
            hits += 1
        else:
            misses += 1
        points.append((hits / total, hits / (hits + misses)))
    return sum(max((p for r, p in points if r >= level), default=0) for level in np.arange(0, 1.1, 0.1)) / 11


@pytest.mark.parametrize("seed", range(4))
def test_upright_boxes_score_as_in_pycocotools(seed):
    truths, detections = crowded_set(seed, upright=True)
    expected = coco_precisions(COCOeval(coco(truths), coco(detections), "bbox"))
    scores = score(truths, detections, CLASSES)
    for key, values in {
        "AP50": expected[0, :, 0],
        "AP75": expected[5, :, 0],
        "AP50_95": expected[:, :, 0].mean(0),
        "AP50_small": expected[0, :, 1],
    }.items():
        assert column(scores, key) == pytest.approx(values, abs=1e-12)
        assert scores[f"m{key}"] == pytest.approx(values.mean(), abs=1e-12)


def test_probiou_scores_as_in_pycocotools_with_that_overlap():
    truths, detections = crowded_set(0)
    truths = [Truth(image.polygons, image.labels, np.zeros_like(image.difficult)) for image in truths]

    class Gaussian(COCOeval):
        def computeIoU(self, number, label):
            a, b = detections[number], truths[number]
            order = np.argsort(-a.scores[a.labels == label], kind="stable")
            a, b = (polygon_to_rbox(torch.tensor(side.polygons[side.labels == label])) for side in (a, b))
            return probiou(a[order, None], b).numpy()

    expected = coco_precisions(Gaussian(coco(truths), coco(detections), "bbox"))
    assert column(score(truths, detections, CLASSES), "AP50_probiou") == pytest.approx(expected[0, :, 0])


@pytest.mark.parametrize("seed", range(3))
def test_rotated_boxes_score_as_under_the_voc07_rule(seed):
    truths, detections = crowded_set(seed)
    expected = [literal_voc07(truths, detections, label) for label in range(3)]
    assert column(score(truths, detections, CLASSES), "AP50_voc07") == pytest.approx(expected)


def test_f1_is_the_best_over_all_thresholds():
    truths, detections = crowded_set(0, upright=True)
    evaluation = COCOeval(coco(truths), coco(detections), "bbox")
    coco_precisions(evaluation)
    results = [result for result in evaluation.evalImgs if result and result["aRng"] == evaluation.params.areaRng[0]]

    def rates(label, confidence):
        own = [result for result in results if result["category_id"] == label]
        hits = np.concatenate([r["dtMatches"][0][np.array(r["dtScores"]) >= confidence] > 0 for r in own])
        if not hits.any():
            return 0, 0, 0
        precision, recall = hits.mean(), hits.sum() / sum(len(result["gtIds"]) for result in own)
        return precision, recall, 2 * precision * recall / (precision + recall)

    levels = np.unique(np.concatenate([image.scores for image in detections]))[::-1]
    means = np.array([np.mean([rates(label, level) for label in range(3)], axis=0) for level in levels])
    scores = score(truths, detections, CLASSES)
    assert scores["f1_confidence"] == levels[means[:, 2].argmax()]
    assert [scores["precision"], scores["recall"], scores["f1"]] == pytest.approx(means[means[:, 2].argmax()])


def test_1500_objects_as_their_own_predictions_score_1():
    boxes = [[30 * (i % 50), 30 * (i // 50), 25, 9, i] for i in range(1500)]
    scores = score([truth(boxes)], [found(boxes)], ["car"])
    assert [scores[key] for key in SUMMARY] == [1] * len(SUMMARY)


def test_a_bar_shifted_along_its_length_is_a_hit_only_under_probiou():
    shifted = [40 * math.cos(0.5), 40 * math.sin(0.5), 100, 20, 0.5]
    scores = score([truth([[0, 0, 100, 20, 0.5]])], [found([shifted])], ["ship"])
    assert (scores["mAP50"], scores["mAP50_voc07"], scores["mAP50_probiou"]) == (0, 0, 1)


def test_an_overlap_of_exactly_half_is_a_hit_for_coco_and_a_miss_for_voc():
    scores = score([truth([[0, 0, 30, 7, 0]])], [found([[10, 0, 30, 7, 0]])], ["ship"])
    assert (scores["mAP50"], scores["mAP50_voc07"]) == (1, 0)


def test_difficult_objects_are_neither_missed_nor_false_alarms():
    labelled = truth([square(0), square(100), square(200)], difficult=[False, True, True])
    scores = score([labelled], [found([square(100), square(100), square(0)], [0.9, 0.8, 0.7])], ["ship"])
    assert {key for key in SUMMARY if scores[key] != 1} == {"mAP50_voc07_all"}
    assert scores["per_class"]["ship"]["objects"] == 1


def test_false_alarms_on_background_count():
    scores = score([truth([square(0)]), truth([])], [found([square(0)], 0.5), found([square(0)], 0.9)], ["ship"])
    assert (scores["mAP50"], scores["precision"], scores["recall"]) == (0.5, 0.5, 1)


def test_small_goes_by_the_polygon_and_not_by_its_upright_hull():
    thin, limit = [0, 0, 100, 10, 0.8], [200, 0, 32, 32, 0]
    scores = score([truth([thin, limit], [0, 1])], [found([thin, limit], labels=[0, 1])], CLASSES)
    assert column(scores, "AP50_small") == [1, None, None]


def test_a_class_with_no_objects_stays_out_of_the_means():
    scores = score([truth([square(0), square(50)], [0, 1])], [found([square(0), square(90)], labels=[0, 2])], CLASSES)
    assert column(scores, "AP50") == column(scores, "precision") == [1, 0, None]
    assert scores["mAP50"] == scores["f1"] == 0.5
    lines = format_table(json.loads(json.dumps(scores, allow_nan=False))).splitlines()
    assert [line.split()[:2] for line in lines[6:13]] == [[key, "0.500"] for key in SUMMARY[:7]]
    assert "leaderboards" in lines[10] and "Ultralytics" in lines[12]
    assert lines[:6] + lines[13:] == [
        "class      objects      P      R     F1    AP50    AP75    AP50_95",
        "ship             1  1.000  1.000  1.000   1.000   1.000      1.000",
        "plane            1  0.000  0.000  0.000   0.000   0.000      0.000",
        "tank             0      -      -      -       -       -          -",
        "all              2  0.500  0.500  0.500   0.500   0.500      0.500",
        "",
        "P, R and F1 are at confidence 0.9, where the mean F1 is best.",
    ]


@pytest.mark.parametrize(
    ("truths", "detections", "expected"),
    [([], [], None), ([truth([])], [found([square(0)])], None), ([truth([square(0)])], [found([])], 0)],
)
def test_nothing_to_find_is_undefined_and_nothing_found_is_0(truths, detections, expected):
    scores = score(truths, detections, CLASSES)
    assert [scores[key] for key in SUMMARY] == [expected] * len(SUMMARY)
    assert scores["f1_confidence"] is None
    assert "confidence" not in format_table(scores)


def test_chunks_do_not_change_the_scores(monkeypatch):
    whole = score(*crowded_set(0), CLASSES)
    monkeypatch.setattr(pool, "_CHUNK", 100)
    assert score(*crowded_set(0), CLASSES) == whole


@pytest.mark.parametrize(
    ("detections", "message"),
    [
        ([], "labels for 1 images but detections for 0"),
        ([found([square(0)], labels=3)], r"image 1: labels must lie in 0 to 2, not \[3\]"),
        ([found([square(0)], math.nan)], "image 1: scores contain NaN"),
        ([found([square(math.inf)])], "image 1: polygons contain NaN"),
        ([Detections(np.zeros((1, 5)), np.ones(1), np.zeros(1, int))], r"shape \(1, 4, 2\), not \(1, 5\)"),
    ],
)
def test_bad_input_is_named(detections, message):
    with pytest.raises(UserError, match=message):
        score([truth([square(0)])], detections, CLASSES)


@pytest.mark.parametrize("key", SUMMARY[:6])
def test_reweighting_equals_scoring_the_repeated_images(key):
    truths, detections = crowded_set(1)
    rng = np.random.default_rng(0)
    # Without ties between scores, so that the order of the repeats does not matter.
    detections = [Detections(each.polygons, rng.random(len(each.scores)), each.labels) for each in detections]
    weights = np.array([[1] * 7, [0, 3, 0, 1, 2, 0, 1], [2, 5, 0, 0, 0, 0, 0], [7, 0, 0, 0, 0, 0, 0]])
    drawn = [np.repeat(range(7), row) for row in weights]
    expected = [score([truths[i] for i in row], [detections[i] for i in row], CLASSES)[key] for row in drawn]
    result = reweighted(Matches(truths, detections, CLASSES), key, weights.T)
    assert result == pytest.approx(np.array(expected, float), nan_ok=True)


def test_the_bootstrap_is_paired_and_matches_the_binomial_interval():
    truths = [truth([square(0)])] * 400
    every, most = (Matches(truths, [found([square(0)])] * n + [found([])] * (400 - n), ["ship"]) for n in (400, 200))
    assert paired_bootstrap([most], [most]) == (0, 0)
    low, high = paired_bootstrap([most], [every])
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.015)
    assert paired_bootstrap([most, most], [every, every]) == pytest.approx((low, high))
    with pytest.raises(UserError, match="same images"):
        paired_bootstrap([most], [Matches(truths[:1], [found([])], ["ship"])])


def test_over_seeds_alone_the_interval_is_welchs():
    before, after = [0.275, 0.295, 0.281], [0.300, 0.334, 0.309, 0.290]
    expected = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert gap_interval(*(np.tile(side, (50, 1)).T for side in (before, after))) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("by_seed", "by_images"), [(0.02, 0.005), (0.01, 0.01), (0.002, 0.02)])
def test_the_interval_of_two_equal_detectors_holds_zero_nineteen_times_in_twenty(by_seed, by_images):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        on_these_images = rng.normal(0, by_images) + rng.normal(0, by_images, 200)
        low, high = gap_interval(
            rng.normal(0, by_seed, (3, 1)) + np.zeros(200), rng.normal(0, by_seed, (3, 1)) + on_these_images
        )
        held.append(low <= 0 <= high)
    assert 0.92 < np.mean(held) < 0.995


def test_the_bootstrap_of_an_undefined_score_is_none():
    run = Matches([truth([[0, 0, 50, 50, 0]])], [found([])], ["ship"])
    assert paired_bootstrap([run], [run], "mAP50_small") is None


def test_the_mean_pr_curve_encloses_map50():
    matches = Matches(*crowded_set(0), CLASSES)
    assert matches.mean_envelope().mean() == pytest.approx(matches.scores()["mAP50"])


def test_exactly_the_overlapping_pairs_of_one_image_and_class_are_found():
    truths, detections = crowded_set(0)[:2]
    guesses, objects = (pool.Pool.join(side, len(CLASSES)) for side in (detections, truths))
    exact, _ = pool.overlapping_pairs(guesses, objects)
    a, b = (shapely.convex_hull(shapely.multipoints(side.polygons.numpy())) for side in (guesses, objects))
    same = (guesses.images[:, None] == objects.images) & (guesses.labels[:, None] == objects.labels)
    expected = np.argwhere(same & shapely.intersects(a[:, None], b)).tolist()
    assert sorted(np.stack(exact.take(exact.overlaps > 0)[:2], 1).tolist()) == expected


def test_difficult_objects_are_ignored_by_one_voc_rule_and_counted_by_the_other():
    boxes = np.array([[0, 0], [40, 0], [40, 20], [0, 20]]) + np.array([0, 100])[:, None, None]
    truth, found = (
        Truth(boxes, np.zeros(2, int), np.array([False, True])),
        Detections(boxes[:1], np.ones(1), np.zeros(1, int)),
    )
    scores = score([truth], [found], ["a"])
    assert (scores["mAP50_voc07"], scores["mAP50_voc07_all"]) == (1, pytest.approx(6 / 11))
    assert "counting difficult objects (the rule of DOTA-v1.5)" in format_table(scores)
