"""FCOSR and DCFL against plain loops over their published rules."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.registry import MODELS, DefaultScope
from mmengine.structures import InstanceData
from mmrotate.structures import RotatedBoxes
from shapely import affinity
from shapely import box as rectangle
from torchvision.ops import deform_conv2d

from msyolo.models import CoarseToFineAssigner, EllipseAssigner, LogIoULoss, ProbIoULoss
from msyolo.models.baselines import assigning

STRIDES = (8, 16, 32, 64, 128)
RANGES = {8: (0, 64), 16: (64, 128), 32: (128, 256), 64: (256, 512), 128: (512, math.inf)}
CLASSES = 3
HEADS = ["fcosr-r50", "dcfl-r50"]


def outline(box):
    x, y, w, h, angle = box
    return affinity.translate(affinity.rotate(rectangle(-w / 2, -h / 2, w / 2, h / 2), angle, use_radians=True), x, y)


def iou(a, b):
    a, b = outline(a), outline(b)
    return a.intersection(b).area / a.union(b).area


def covariance(angle, along, across):
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return turn @ np.diag([along, across]) @ turn.T


def gaussian(point, centre, sigma):
    d = np.subtract(point, centre)
    return math.exp(-d @ np.linalg.inv(sigma) @ d / 2)


def bhattacharyya(a, b, divisor):
    first, second = (covariance(angle, w**2 / divisor, h**2 / divisor) for _, _, w, h, angle in (a, b))
    d, total, det = np.subtract(a[:2], b[:2]), first + second, np.linalg.det
    return d @ np.linalg.inv(total) @ d / 4 + math.log(det(total) / (4 * math.sqrt(det(first) * det(second)))) / 2


def probiou_loss(a, b):
    return math.sqrt(1 - math.exp(-min(max(bhattacharyya(a, b, 12), 0.001), 100)) + 0.001)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def ellipse_owners(points, strides, boxes):
    claims = [[] for _ in points]
    for index, box in enumerate(boxes):
        (w, h, angle), m, shape = box[2:], min(box[2:4]), outline(box)
        left, top, right, bottom = shape.bounds
        sigma = covariance(angle, w * m / 12, h * m / 12)
        for claim, (x, y), stride in zip(claims, points, strides, strict=True):
            if not (left < x < right and top < y < bottom) or (g := gaussian((x, y), box[:2], sigma)) < 0.23:
                continue
            farthest, (low, high) = max(x - left, right - x, y - top, bottom - y), RANGES[stride]
            inside = shape.contains(rectangle(x, y, x + 1e-6, y + 1e-6))
            if inside and (low < farthest <= high or (farthest > high and m < 2 * stride)):
                density = g / (2 * math.pi * math.sqrt(np.linalg.det(sigma)))
                claim.append((density * math.sqrt(math.sqrt(w * m) * math.sqrt(h * m)), index))
    return [max(claim)[1] if claim else -1 for claim in claims], claims


def coarse_to_fine_owners(priors, logits, predictions, boxes):
    coarse = {}
    for index, box in enumerate(boxes):
        similarity = [1 / (1 + bhattacharyya(prior, box, 4)) for prior in priors]
        coarse.update(dict.fromkeys(np.argsort(similarity)[-16:], index))
    owners = [-1] * len(priors)
    for index, box in enumerate(boxes):
        quality = {i: sigmoid(max(logits[i])) + iou(predictions[i], box) for i in coarse if coarse[i] == index}
        medium = sorted(quality, key=quality.get)[-12:]
        sigma = covariance(box[4], box[2] ** 2 / 4, box[3] ** 2 / 4)
        for i in medium:
            mean, point = np.mean([priors[j][:2] for j in medium], 0), priors[i][:2]
            if 0.7 * gaussian(point, box[:2], sigma) + 0.3 * gaussian(point, mean, sigma) >= math.exp(-0.6):
                owners[i] = index
    return owners


def random_boxes(count, size, low, high):
    sides = low * (high / low) ** torch.rand(count, 2)
    return torch.cat([torch.rand(count, 2) * size, sides, torch.randn(count, 1) * 4], 1)


def other_form(boxes):
    return boxes[:, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, 1.5 * math.pi])


def grid(size):
    rows = [(x + s / 2, y + s / 2, s) for s in STRIDES for y in range(0, size, s) for x in range(0, size, s)]
    return torch.tensor(rows)[:, :2], torch.tensor(rows)[:, 2]


def sample(boxes, size=(64, 96)):
    instances = InstanceData(bboxes=RotatedBoxes(boxes), labels=torch.arange(len(boxes)) % CLASSES)
    meta = dict(img_shape=size, pad_shape=size, ori_shape=size, scale_factor=(1.0, 1.0))
    return DetDataSample(gt_instances=instances, metainfo=meta)


def features(batch):
    return [torch.randn(batch, 32, math.ceil(64 / s), math.ceil(96 / s)) for s in STRIDES]


def cells(maps, image):
    """Level, column, row and channel values of each cell."""
    return [
        (level, x, y, values[image, :, y, x].tolist())
        for level, values in enumerate(maps)
        for y in range(values.shape[2])
        for x in range(values.shape[3])
    ]


@pytest.fixture
def head(configs):
    """A shipped config's head, narrowed."""

    def head(name):
        model = Config.fromfile(configs / "_base_" / "models" / f"{name}.py").model
        narrow = dict(num_classes=CLASSES, in_channels=32, feat_channels=32)
        with DefaultScope.overwrite_default_scope("mmrotate"):
            built = MODELS.build(
                {**model.bbox_head, **narrow, "train_cfg": model.train_cfg, "test_cfg": model.test_cfg}
            )
        built.init_weights()
        return built

    return head


def assert_predicts(head, x, boxes):
    """The most confident detection of the first image is the box that its cell should decode to."""
    logits = [values for *_, values in cells(head(x)[0], 0)]
    cell, label = divmod(int(np.argmax(logits)), CLASSES)
    found = head.predict(x, [sample(torch.zeros(0, 5))])[0]
    assert found.labels[0] == label
    assert float(found.scores[0]) == pytest.approx(sigmoid(logits[cell][label]), rel=1e-4)
    assert found.bboxes.tensor[0, 2:4].tolist() == pytest.approx(boxes[cell][2:4], rel=1e-3)
    assert math.sin(found.bboxes.tensor[0, 4] - boxes[cell][4]) == pytest.approx(0, abs=1e-3)
    return found.bboxes.tensor[0, :2].tolist(), boxes[cell][:2]


@pytest.mark.parametrize("chunk", [1, 2**20])
def test_ellipse_assignment_equals_a_loop(chunk, monkeypatch):
    monkeypatch.setattr(assigning, "_CHUNK", chunk)
    points, strides = grid(384)
    special = torch.tensor([[190, 203, 1100, 300, 0.1], [101, 99, 300, 14, 0.7], [250, 260, 600, 110, 2.0]])
    boxes = torch.cat([random_boxes(30, 384, 6, 300), special])
    expected, claims = ellipse_owners(points.tolist(), strides.tolist(), boxes.tolist())
    assert any(len(claim) > 1 for claim in claims)
    assert set(strides[torch.tensor(expected) >= 0].tolist()) == set(STRIDES)
    for form in (boxes, other_form(boxes)):
        assert EllipseAssigner().assign(points, strides, form).tolist() == expected


@pytest.mark.parametrize("chunk", [1, 2**20])
def test_coarse_to_fine_assignment_equals_a_loop(chunk, monkeypatch):
    monkeypatch.setattr(assigning, "_CHUNK", chunk)
    points, strides = grid(96)
    points, sides = points + torch.randn_like(points), 4 * strides
    priors = torch.cat([points, sides[:, None], sides[:, None], 0 * sides[:, None]], 1)
    logits, predictions = torch.randn(len(points), CLASSES), priors + torch.randn_like(priors)
    boxes = random_boxes(12, 96, 6, 120)
    boxes[0] = boxes[-1]  # the earlier twin loses every prior
    expected = coarse_to_fine_owners(priors.tolist(), logits.tolist(), predictions.tolist(), boxes.tolist())
    assert 0 not in expected and len(set(expected)) > 5
    for form in (boxes, other_form(boxes)):
        assert CoarseToFineAssigner().assign(points, sides, logits, predictions, form).tolist() == expected


def test_fewer_priors_than_the_coarse_step_takes():
    points, boxes = torch.tensor([[4.0, 4], [90, 90]]), torch.tensor([[5.0, 5, 20, 20, 0]])
    owners = CoarseToFineAssigner().assign(points, torch.full((2,), 32.0), torch.zeros(2, 1), boxes[[0, 0]], boxes)
    assert owners.tolist() == [0, -1]


def test_5000_objects_need_no_large_tensor(largest):
    (points, strides), boxes = grid(384), random_boxes(5000, 384, 8, 30)
    logits, predictions = torch.randn(len(points), CLASSES), F.pad(points, (0, 3), value=20)
    with largest:
        ellipse = EllipseAssigner().assign(points, strides, boxes)
        coarse_to_fine = CoarseToFineAssigner().assign(points, 4 * strides, logits, predictions, boxes)
    assert ellipse.max() > 4900 and coarse_to_fine.max() > 4900
    assert largest.bytes < 20e6 < 4 * len(points) * len(boxes)


def test_box_losses_equal_their_formulas():
    targets = random_boxes(20, 100, 5, 80)
    boxes = targets + torch.randn(20, 5) * torch.tensor([3, 3, 1, 1, 0.3])
    boxes[0], boxes[1, :2] = targets[0], 5000
    weights = torch.rand(20)
    pairs = list(zip(boxes.tolist(), targets.tolist(), strict=True))
    for loss, values in [
        (ProbIoULoss(2), [probiou_loss(*pair) for pair in pairs]),
        (LogIoULoss(2), [-math.log(max(iou(*pair), 1e-6)) for pair in pairs]),
    ]:
        assert loss.per_box(boxes, other_form(targets)).tolist() == pytest.approx(values, abs=1e-3)
        assert float(loss(boxes, targets)) == pytest.approx(2 * np.mean(values), rel=1e-3)
        for weight in (weights, weights[:, None].expand(-1, 5)):
            assert float(loss(boxes, targets, weight, 4)) == pytest.approx(np.dot(values, weights.tolist()) / 2, 1e-3)


@torch.no_grad()
def test_fcosr_decodes_and_scores_as_published(head):
    fcosr, x, truths = head("fcosr-r50"), features(2), [random_boxes(count, 64, 12, 150) for count in (5, 3)]
    fcosr.conv_reg.weight.mul_(10)
    for level, scale in enumerate(fcosr.scales):
        scale.scale.fill_(0.6 + level / 5)
    scores, raw = zip(*(fcosr.forward_single(level)[:2] for level in x), strict=True)
    assert max(level[:, 4].abs().max() for level in raw) > math.pi / 2

    class_loss, box_loss, ious, decoded = 0, 0, [], []
    for image, truth in enumerate(truths):
        points, strides, boxes = [], [], []
        for level, column, row, (dx, dy, w, h, angle) in cells(raw, image):
            k, s = 0.6 + level / 5, STRIDES[level]
            px, py = (column + 0.5) * s, (row + 0.5) * s
            w, h = ((k * side + 1 if side > 0 else math.exp(k * side)) * s for side in (w, h))
            points.append((px, py))
            strides.append(s)
            boxes.append([px + k * dx * s, py + k * dy * s, w, h, math.copysign(abs(angle) % (math.pi / 2), angle)])
        decoded.append(boxes)
        owners, _ = ellipse_owners(points, strides, truth.tolist())
        for owner, box, (*_, logits) in zip(owners, boxes, cells(scores, image), strict=True):
            targets = [0] * CLASSES
            if owner >= 0:
                ious.append(iou(box, truth[owner].tolist()))
                targets[owner % CLASSES] = ious[-1]
                box_loss += ious[-1] * probiou_loss(box, truth[owner].tolist())
            for p, target in zip(map(sigmoid, logits), targets, strict=True):
                class_loss -= (target - p) ** 2 * (target * math.log(p) + (1 - target) * math.log(1 - p))

    losses = fcosr.loss(x, [sample(truth) for truth in truths])
    assert float(losses["loss_cls"]) == pytest.approx(class_loss / len(ious), rel=1e-3)
    assert float(losses["loss_bbox"]) == pytest.approx(box_loss / sum(ious), rel=1e-3)
    centre, expected = assert_predicts(fcosr, x, decoded[0])
    assert centre == pytest.approx(expected, abs=1e-2)


@torch.no_grad()
def test_dcfl_decodes_and_scores_as_published(head):
    dcfl, x, truths = head("dcfl-r50"), features(2), [random_boxes(count, 64, 12, 90) for count in (5, 3)]
    assert not dcfl.conv_offset.weight.any() and not dcfl.conv_offset.bias.any()
    for name, parameter in dcfl.named_parameters():
        if name.endswith("weight"):
            parameter.normal_(std=0.06)
    dcfl.conv_offset.bias[:18].copy_(torch.tensor([6.0, -3.0]).repeat(9))

    def tower(convs, level):
        for conv in convs[:2]:
            level = F.conv2d(level, conv.conv.weight, conv.conv.bias, padding=1).relu()
        return F.conv2d(level, convs[2].weight, padding=3, dilation=3)

    scores, deltas, offsets = [], [], []
    for level in x:
        cls, reg = tower(dcfl.cls_convs, level), tower(dcfl.reg_convs, level)
        offset, mask = dcfl.conv_offset(reg).split([18, 9], 1)
        deform = dict(offset=offset, mask=mask.sigmoid(), padding=1)
        scores.append(dcfl.retina_cls(deform_conv2d(cls, weight=dcfl.cls_deform.weight, **deform)))
        deltas.append(dcfl.retina_reg(deform_conv2d(reg, weight=dcfl.reg_deform.weight, **deform)))
        offsets.append(offset)

    class_loss, box_losses, decoded = 0, [], []
    for image, truth in enumerate(truths):
        priors, boxes, logits = [], [], [values for *_, values in cells(scores, image)]
        for (level, column, row, delta), (*_, offset) in zip(cells(deltas, image), cells(offsets, image), strict=True):
            (dx, dy, dw, dh, turn), s = delta, STRIDES[level]
            px, py, side = column * s, row * s, 4 * s
            priors.append([px + np.mean(offset[1::2]) * 64 / 256, py + np.mean(offset[::2]) * 64 / 256, side, side, 0])
            # Under le135, MMRotate's square prior stands at a right angle.
            size = side * math.exp(dw), side * math.exp(dh)
            boxes.append([px - dy * side, py + dx * side, *size, math.pi / 2 + turn * math.pi])
        decoded.append(boxes)
        owners = coarse_to_fine_owners(priors, logits, boxes, truth.tolist())
        for owner, box, values in zip(owners, boxes, logits, strict=True):
            if owner >= 0:
                box_losses.append(-math.log(max(iou(box, truth[owner].tolist()), 1e-6)))
            for label, p in enumerate(map(sigmoid, values)):
                hit = owner >= 0 and label == owner % CLASSES
                class_loss -= 0.25 * (1 - p) ** 2 * math.log(p) if hit else 0.75 * p**2 * math.log(1 - p)

    losses = dcfl.loss(x, [sample(truth) for truth in truths])
    assert float(losses["loss_cls"]) == pytest.approx(class_loss / len(box_losses), rel=1e-3)
    assert float(losses["loss_bbox"]) == pytest.approx(np.mean(box_losses), rel=1e-3)
    centre, expected = assert_predicts(dcfl, x, decoded[0])
    # MMRotate's coder keeps centres inside the image.
    assert centre == pytest.approx(np.clip(expected, 0, [95, 63]).tolist(), abs=1e-2)


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(
    "boxes",
    [[], [[36, 28, 900, 900, 0.3], [12, 12, 2, 2, 0], [32, 32, 30, 0, 0], [20, 44, 0, 0, 0], [60, 30, 30, 20, 1]]],
)
def test_every_parameter_gets_a_finite_gradient(head, name, mixed, boxes):
    built = head(name)
    with torch.autocast("cpu", torch.bfloat16, mixed):
        losses = built.loss(features(2), [sample(torch.tensor(boxes).view(-1, 5)), sample(torch.zeros(0, 5))])
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())
    assert losses["loss_cls"] > 0 and (losses["loss_bbox"] > 0) == bool(boxes)
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in built.parameters())


@pytest.mark.parametrize("name", HEADS)
def test_an_untrained_head_starts_at_the_class_prior_and_finds_nothing(head, name):
    built, x = head(name), features(2)
    built.test_cfg.score_thr = 0.25
    assert float(built(x)[0][0].detach().sigmoid().median()) == pytest.approx(0.01, rel=0.3)
    assert built.predict(x, [sample(torch.zeros(0, 5))], rescale=True)[0].bboxes.shape == (0, 5)


@pytest.mark.parametrize(("name", "millions"), [("fcosr-r50", 31.9), ("dcfl-r50", 36.1)])
def test_sizes(build, name, millions):
    model = build(name, backbone=dict(init_cfg=None))
    assert sum(parameter.numel() for parameter in model.parameters()) / 1e6 == pytest.approx(millions, rel=0.01)
