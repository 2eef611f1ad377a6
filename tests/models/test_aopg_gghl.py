"""AOPG and GGHL against plain loops over their published rules."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine import Config
from mmengine.registry import MODELS, DefaultScope
from shapely import Polygon
from shapely import box as rectangle

from msyolo.models import GGHLHead, GGHLNeck
from msyolo.models.baselines import assigning
from msyolo.models.baselines.aopg import region_owners
from msyolo.models.baselines.gghl import heat_owners

from .test_dense_heads import (
    CLASSES,
    cells,
    covariance,
    gaussian,
    iou,
    other_form,
    outline,
    random_boxes,
    sample,
    sigmoid,
)

AOPG_RANGES = {4: (0, 45), 8: (45, 90), 16: (90, 180), 32: (180, 360), 64: (360, math.inf)}
GGHL_LEVELS = {8: (0, 82, 4), 16: (69, 329, 3), 32: (274, math.inf, 2)}
SHAPE = (64, 96)


def features(strides, batch=2):
    return [torch.randn(batch, 8, math.ceil(SHAPE[0] / s), math.ceil(SHAPE[1] / s)) for s in strides]


def centres(stride, size):
    return [(x + stride / 2, y + stride / 2) for y in range(0, size, stride) for x in range(0, size, stride)]


def turn(x, y, angle):
    return x * math.cos(angle) - y * math.sin(angle), x * math.sin(angle) + y * math.cos(angle)


def least_turned(box):
    x, y, w, h, angle = box
    quarters = round(angle / (math.pi / 2))
    return [x, y, *((h, w) if quarters % 2 else (w, h)), angle - quarters * math.pi / 2]


def smooth_l1(error, beta=1):
    return error**2 / 2 / beta if abs(error) < beta else abs(error) - beta / 2


def cross_entropy(p, target):
    return -target * math.log(p) - (1 - target) * math.log(1 - p)


def region_owner(point, stride, boxes, centre_cell=True):
    (low, high), claims = AOPG_RANGES[stride], []
    for index, (x, y, w, h, angle) in enumerate(boxes):
        along, across = turn(point[0] - x, point[1] - y, -angle)
        central = abs(along) < 0.1 * w and abs(across) < 0.1 * h
        holds = centre_cell and max(abs(point[0] - x), abs(point[1] - y)) < stride / 2
        if low < math.sqrt(w * h) <= high and (central or holds):
            claims.append((w * h, index))
    return min(claims)[1] if claims else -1


def coarse_box(level, column, row, raw):
    stride = 4 << level
    left, top, right, bottom = (math.exp(each) * 4 * stride for each in raw[:4])
    x, y = turn((right - left) / 2, (bottom - top) / 2, raw[4])
    return least_turned([(column + 0.5) * stride + x, (row + 0.5) * stride + y, left + right, top + bottom, raw[4]])


def build(part):
    with DefaultScope.overwrite_default_scope("mmrotate"):
        return MODELS.build(part)


@pytest.fixture
def aopg_model(configs):
    return Config.fromfile(configs / "_base_/models/aopg-r50.py").model


@pytest.fixture
def aopg(aopg_model):
    """With torch's own starting weights, under which the coarse boxes differ from cell to cell."""
    rules = dict(train_cfg=aopg_model.train_cfg.rpn, test_cfg=aopg_model.test_cfg.rpn)
    head = build({**aopg_model.rpn_head, **rules, "in_channels": 8, "feat_channels": 8})
    head.coarse_box.weight.data[4] *= 8
    return head


@pytest.mark.parametrize("centre_cell", [False, True])
def test_aopg_assigns_central_regions(centre_cell, monkeypatch):
    monkeypatch.setattr(assigning, "_CHUNK", 10_000)
    boxes = torch.cat([random_boxes(40, 192, 8, 200), random_boxes(8, 192, 150, 900)])
    grid = [(point, stride) for stride in AOPG_RANGES for point in centres(stride, 192)]
    expected = [region_owner(*each, boxes.tolist(), centre_cell) for each in grid]
    assert {stride for (_, stride), owner in zip(grid, expected, strict=True) if owner >= 0} == set(AOPG_RANGES)
    points, strides = (torch.tensor(each).float() for each in zip(*grid, strict=True))
    for form in (boxes, other_form(boxes)):
        assert region_owners(points, 4 * strides, form, centre_cell).tolist() == expected


def test_aopg_samples_the_corners_midpoints_and_centre_of_each_coarse_box(aopg):
    x, aligned = features(AOPG_RANGES), []
    aopg.align_conv.register_forward_hook(lambda *call: aligned.append(call[-1]))
    aopg.coarse_box.bias.data[:4] -= 1
    *_, coarse, anchors = aopg(x)
    boxes = torch.cat(anchors, 1)[1]
    assert not boxes.requires_grad
    for (level, column, row, raw), found in list(zip(cells(coarse, 1), boxes.tolist(), strict=True))[::5]:
        cx, cy, w, h, angle = box = coarse_box(level, column, row, raw)
        assert found == pytest.approx(box, abs=1e-3)
        size = torch.tensor(x[level].shape[:1:-1]) * (4 << level)
        taps = torch.tensor([[turn(i * w / 2, j * h / 2, angle) for i in (-1, 0, 1)] for j in (-1, 0, 1)])
        grid = (taps + torch.tensor([cx, cy])) / size * 2 - 1
        expected = (F.grid_sample(x[level][1:], grid[None], align_corners=False) * aopg.align_conv.weight).sum(
            (1, 2, 3)
        )
        torch.testing.assert_close(aligned[level][1, :, row, column], expected, atol=1e-4, rtol=0)


def test_aopg_losses(aopg):
    x, batch = features(AOPG_RANGES), [random_boxes(5, 64, 15, 90), random_boxes(3, 64, 3, 70)]
    aopg.sampler.num = 10_000  # so that every anchor counts
    scores, deltas, centre, coarse, _ = aopg(x)
    focal, shapes, entropies, refinements = [], [], [], []
    for image, boxes in enumerate(each.tolist() for each in batch):
        anchors = [coarse_box(*cell) for cell in cells(coarse, image)]
        overlaps = np.array([[iou(a, b) if math.dist(a[:2], b[:2]) < 60 else 0 for b in boxes] for a in anchors])
        matches = {i: row.argmax() for i, row in enumerate(overlaps) if row.max() >= 0.7}
        matches |= {column.argmax(): j for j, column in enumerate(overlaps.T) if column.max() >= 0.3}
        outputs = zip(*(cells(maps, image) for maps in (coarse, centre, scores, deltas)), strict=True)
        for i, ((level, column, row, raw), (*_, (logit,)), (*_, (score,)), (*_, delta)) in enumerate(outputs):
            stride, p = 4 << level, sigmoid(logit)
            point = (column + 0.5) * stride, (row + 0.5) * stride
            owner = region_owner(point, stride, boxes)
            focal.append(-0.25 * (1 - p) ** 2 * math.log(p) if owner >= 0 else -0.75 * p**2 * math.log(1 - p))
            if owner >= 0:
                cx, cy, w, h, angle = least_turned(boxes[owner])
                u, v = turn(point[0] - cx, point[1] - cy, -angle)
                ratios = np.clip(np.array([w / 2 + u, h / 2 + v, w / 2 - u, h / 2 - v]) / (4 * stride), 1 / 16, 16)
                shapes.append(np.mean([*map(smooth_l1, np.log(ratios) - raw[:4])]) + smooth_l1(angle - raw[4]))
            if i in matches or overlaps[i].max() < 0.3:
                entropies.append(cross_entropy(sigmoid(score), i in matches))
            if i in matches:
                (ax, ay, aw, ah, at), box = anchors[i], boxes[matches[i]]
                cx, cy, w, h, angle = least_turned([*box[:4], box[4] - at])
                u, v = turn(cx - ax, cy - ay, -at)
                wanted = np.array([2 * u / aw, 2 * v / ah, math.log(w / aw), math.log(h / ah), 2 * angle])
                refinements.append(sum(smooth_l1(error, 1 / 9) for error in wanted - delta))
    samples = [sample(boxes) for boxes in batch]
    for each in samples:
        each.gt_instances.labels.zero_()  # as a two-stage detector does for its RPN
    losses = aopg.loss(x, samples)
    assert len(shapes) > 5 and len(refinements) > 3
    assert losses["loss_centre"].item() == pytest.approx(200 * np.mean(focal), rel=1e-4)
    assert losses["loss_coarse"].item() == pytest.approx(np.mean(shapes), rel=1e-4)
    assert sum(losses["loss_rpn_cls"]).item() == pytest.approx(np.mean(entropies), rel=1e-4)
    assert sum(losses["loss_rpn_bbox"]).item() == pytest.approx(sum(refinements) / len(entropies), rel=1e-3)


def test_aopg_proposals(aopg):
    x = features(AOPG_RANGES, 1)
    aopg.test_cfg.update(nms_pre=30, nms=dict(type="nms", iou_threshold=0.5))
    scores, deltas, centre, coarse, _ = aopg(x)
    levels = [[] for _ in x]
    for cell, *rest in zip(*(cells(maps, 0) for maps in (coarse, scores, centre, deltas)), strict=True):
        (cx, cy, w, h, angle), ((score,), (logit,), delta) = coarse_box(*cell), (each[-1] for each in rest)
        u, v = turn(delta[0] * w / 2, delta[1] * h / 2, angle)
        at = np.clip(cx + u, 0, SHAPE[1] - 1), np.clip(cy + v, 0, SHAPE[0] - 1)
        box = *at, w * math.exp(delta[2]), h * math.exp(delta[3]), angle + delta[4] / 2
        levels[cell[0]].append((score, (sigmoid(score) + sigmoid(logit)) / 2, box))
    expected = []
    for level in levels:
        kept = []
        for score, box in sorted((each[1:] for each in sorted(level)[-30:]), reverse=True):
            hull = outline(box).envelope
            if all((hull & other).area / (hull | other).area <= 0.5 for other in kept):
                kept.append(hull)
                expected.append((score, box))
    (found,) = aopg.predict(x, [sample(torch.zeros(0, 5))])
    for (score, box), got, rbox in zip(sorted(expected, reverse=True), found.scores, found.bboxes.tensor, strict=True):
        assert got.item() == pytest.approx(score, abs=1e-5) and iou(box, rbox.tolist()) > 0.999


def test_aopg_pools_enlarged_rois(aopg_model):
    enlarged = {**aopg_model.roi_head.bbox_roi_extractor, "out_channels": 8}
    stock = {key: value for key, value in enlarged.items() if key != "factors"} | {"type": "RotatedSingleRoIExtractor"}
    x, rois = features((4, 8, 16, 32)), F.pad(random_boxes(6, 64, 10, 200), (1, 0))
    expected = build(stock)(x, rois * torch.tensor([1, 1, 1, 1.2, 1.4, 1]))
    torch.testing.assert_close(build(enlarged)(x, rois), expected)


def hottest(points, stride, boxes, input_size):
    """For each point: the heat, the object and its size weight."""
    (low, high, limit), claims = GGHL_LEVELS[stride], [(0, -1, 0)] * len(points)
    for index, (cx, cy, w, h, angle) in enumerate(boxes):
        left, top, right, bottom = outline(boxes[index]).bounds
        if not low < max(right - left, bottom - top) * 800 / input_size <= high:
            continue
        rx, ry = (min(max(side / 2 / stride, 1), limit) for side in (right - left, bottom - top))
        sigma = covariance(angle, *(((side / 2 / stride) ** 0.7 / 2) ** 2 for side in (w, h)))
        for i, (x, y) in enumerate(points):
            dx, dy = x // stride - cx // stride, y // stride - cy // stride
            if left < x < right and top < y < bottom and abs(dx) <= int(rx) + 1 and abs(dy) <= int(ry) + 1:
                heat = gaussian((dx, dy), (0, 0), sigma)
                if heat > max(claims[i][0], 0.05):
                    claims[i] = heat, index, math.log(2) / math.log(1 + math.sqrt(rx * ry))
    return claims


def gliding_targets(box):
    shape = outline(box)
    (left, top, right, bottom), corners = shape.bounds, shape.exterior.coords
    share = shape.area / shape.envelope.area
    ratios = [
        (min(corners, key=lambda corner: corner[1])[0] - left) / (right - left),
        (max(corners)[1] - top) / (bottom - top),
        (right - max(corners, key=lambda corner: corner[1])[0]) / (right - left),
        (bottom - min(corners)[1]) / (bottom - top),
    ]
    return np.array([0] * 4 if share > 0.9 else ratios), share


def gghl_cells(head, x, level, image):
    """Each cell's point, class probabilities, distances, gliding ratios, area ratio and objectness."""
    stride, raws = 8 << level, [branches[level](x[level]) for branches in (head.cls_branches, head.box_branches)]
    for (_, column, row, logits), (*_, raw) in zip(*(cells([each], image) for each in raws), strict=True):
        point, gliding = ((column + 0.5) * stride, (row + 0.5) * stride), [*map(sigmoid, raw[4:8])]
        share = min(max(raw[8] / 6 + 0.5, 0), 1)
        yield point, [*map(sigmoid, logits)], np.exp(raw[:4]) * stride, gliding, share, sigmoid(raw[9])


@pytest.fixture
def gghl(configs):
    return GGHLHead(CLASSES, [8, 8, 8], test_cfg=Config.fromfile(configs / "_base_/models/gghl-d53.py").model.test_cfg)


@pytest.mark.parametrize("input_size", [400, 800])
@pytest.mark.parametrize("stride", GGHL_LEVELS)
def test_gghl_heat(stride, input_size, monkeypatch):
    monkeypatch.setattr(assigning, "_CHUNK", 2000)
    boxes, points = random_boxes(50, 320, 6, 500), centres(stride, 320)
    heat, owners, _ = zip(*hottest(points, stride, boxes.tolist(), input_size), strict=True)
    assert len(set(owners)) > 3
    for form in (boxes, other_form(boxes)):
        found, found_heat = heat_owners(torch.tensor(points), stride, form, input_size)
        assert found.tolist() == list(owners) and found_heat.tolist() == pytest.approx(heat, abs=1e-4)


def test_gghl_losses(gghl):
    upright = torch.tensor([[20.5, 28.5, 9, 7, 0], [70, 30, 30, 20, 0.02]])
    x, batch = features(GGHL_LEVELS), [torch.cat([upright, random_boxes(6, 64, 8, 50)]), torch.zeros(0, 5)]
    expected, counts = np.zeros(3), []
    for image, boxes in enumerate(each.tolist() for each in batch):
        for level, stride in enumerate(GGHL_LEVELS):
            outputs, totals = list(gghl_cells(gghl, x, level, image)), np.zeros(3)
            claims = hottest([each[0] for each in outputs], stride, boxes, max(SHAPE))
            for ((px, py), chances, sides, gliding, share, p), (heat, owner, a) in zip(outputs, claims, strict=True):
                if owner < 0:
                    totals[2] += 2 * cross_entropy(p, 0) * p**2
                    continue
                hull, (ratios, true_share) = outline(boxes[owner]).envelope, gliding_targets(boxes[owner])
                found = rectangle(px - sides[0], py - sides[1], px + sides[2], py + sides[3])
                union, smallness = hull | found, 2 - hull.area / math.prod(SHAPE)
                e1 = smallness * (2 - (hull & found).area / union.area - union.area / union.envelope.area)
                e2, e3 = sum((ratios - gliding) ** 2), (share - true_share) ** 2
                quality, label = math.exp(-e1 - e2 - e3), owner % CLASSES
                for each, chance in enumerate(chances):
                    target = 0.99 * (each == label) + 0.01 / CLASSES
                    totals[0] += a * cross_entropy(chance * quality if each == label else chance, target)
                l1 = sum(map(smooth_l1, (abs(np.subtract(hull.bounds, (px, py, px, py))) - sides) / stride))
                totals[1] += (e1 + e2 + 16 * e3 + 0.2 * smallness * l1) * a * (heat + chances[label]) / 2
                totals[2] += 2 * cross_entropy(p, 1) * (1 - p) ** 2 * (heat + quality) / 2
            counts.append(sum(owner >= 0 for _, owner, _ in claims))
            expected += totals / max(counts[-1], 1) / len(batch)
    losses = gghl.loss(x, [sample(boxes) for boxes in batch])
    assert all(counts[:3])
    assert [losses[f"loss_{name}"].item() for name in ("cls", "bbox", "obj")] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("share_bias", [0, 9], ids=["turned", "upright"])
def test_gghl_predicts_each_levels_best_quadrilateral(gghl, share_bias):
    x, expected = features(GGHL_LEVELS, 1), []
    gghl.test_cfg.update(nms_pre=1, nms=dict(type="nms_quadri", iou_threshold=0.99))
    for level, branch in enumerate(gghl.box_branches):
        branch[-1].bias.data[8] = share_bias
        best = max(gghl_cells(gghl, x, level, 0), key=lambda cell: max(cell[1]) * cell[-1])
        (px, py), chances, sides, gliding, share, p = best
        left, top, right, bottom = px - sides[0], py - sides[1], px + sides[2], py + sides[3]
        a, b, c, d = np.multiply(gliding, [right - left, bottom - top] * 2) * (share <= 0.9)
        shape = Polygon([(left + a, top), (right, top + b), (right - c, bottom), (left, bottom - d)])
        expected.append((max(chances) * p, np.argmax(chances), np.ravel(shape.exterior.coords[:4])))
    scores, labels, corners = zip(*sorted(expected, reverse=True), strict=True)
    (found,) = gghl.predict(x, [sample(torch.zeros(0, 5))])
    assert found.scores.tolist() == pytest.approx(scores, abs=1e-5) and found.labels.tolist() == list(labels)
    np.testing.assert_allclose(found.bboxes.tensor.detach(), corners, atol=1e-3)


def test_gghl_neck_pools_the_top_level_and_drops_blocks_only_in_training():
    neck, x = GGHLNeck([8, 8, 8], [4, 8, 16]), features(GGHL_LEVELS)
    assert [pool.kernel_size for pool in neck.detect1.conv3.poolings] == [5, 9, 13]
    assert [level.shape[1:] for level in neck(x)] == [(4, 8, 12), (8, 4, 6), (16, 2, 3)]
    assert 0.02 < (neck(x)[0] == 0).float().mean() < 0.2
    assert all(level.all() for level in neck.eval()(x))
