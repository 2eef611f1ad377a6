import math

import pytest
import torch
from shapely import Point, Polygon

from msyolo.geometry import probiou, rbox_to_polygon
from msyolo.models import assigner as module
from msyolo.models.assigner import Objects, TaskAlignedAssigner


def predictions(size, batch):
    centres = torch.arange(4.0, size, 8)
    points = torch.cartesian_prod(centres, centres)
    boxes = torch.rand(batch, len(points), 5) * torch.tensor([8, 8, 30, 30, math.pi]) + torch.tensor([-4, -4, 8, 8, 0])
    boxes[..., :2] += points
    return torch.randn(batch, len(points), 3), lambda *at: boxes[at], points


def objects(count, size, batch, low=14, high=40):
    boxes = torch.rand(count, 5) * torch.tensor([size, size, high - low, high - low, math.pi])
    boxes[:, 2:4] += low
    return Objects(torch.randint(batch, (count,)), boxes, torch.randint(3, (count,)))


@pytest.mark.parametrize("chunk", [1, 2**22])
def test_equals_a_loop_over_objects(chunk, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK", chunk)
    logits, boxes, points = predictions(64, 2)
    truth = objects(9, 64, 2)
    wanted = {}
    for index, (image, box, label) in enumerate(zip(*truth, strict=True)):
        overlaps = probiou(boxes(image), box).double()
        metrics = logits[image, :, label].sigmoid() ** 0.5 * overlaps**6
        outline = Polygon(rbox_to_polygon(box).tolist())
        inside = [anchor for anchor, point in enumerate(points.tolist()) if outline.contains(Point(point))]
        for anchor in sorted(inside, key=lambda anchor: -metrics[anchor])[:10]:
            wanted.setdefault((int(image), anchor), []).append((float(overlaps[anchor]), float(metrics[anchor]), index))
    assert any(len(claims) > 1 for claims in wanted.values())
    winners = {cell: max(claims) for cell, claims in wanted.items()}
    expected = {}
    for cell, (_, metric, index) in winners.items():
        overlaps, metrics, _ = zip(*(claim for claim in winners.values() if claim[2] == index), strict=True)
        expected[(*cell, index)] = metric / max(metrics) * max(overlaps)

    *cells, scores = TaskAlignedAssigner().assign(logits, boxes, points, 8, truth, probiou)
    found = dict(zip(zip(*(part.tolist() for part in cells), strict=True), scores.tolist(), strict=True))
    assert found == pytest.approx(expected, rel=1e-3)


def test_an_object_narrower_than_the_stride_gets_a_positive():
    truth = objects(300, 32, 1, low=0.5, high=3)._replace(images=torch.arange(300))
    positives = TaskAlignedAssigner().assign(*predictions(32, 300), 8, truth, probiou)
    assert set(positives.objects[positives.scores > 0].tolist()) == set(range(300))


def test_5000_boxes_on_a_1024_px_tile_in_a_batch_of_16_need_no_large_tensor(largest):
    inputs, truth = predictions(1024, 16), objects(5000, 1024, 1)
    with largest:
        positives = TaskAlignedAssigner().assign(*inputs, 8, truth, probiou)
    assert len(positives.anchors) > 5000
    assert largest.bytes < 20e6
