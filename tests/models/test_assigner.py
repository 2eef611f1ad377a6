import math

import pytest
import torch
from shapely import Point, Polygon

from msyolo.geometry import probiou, rbox_to_polygon
from msyolo.models import assigner as module
from msyolo.models.assigner import TaskAlignedAssigner
from msyolo.models.batches import Objects
from msyolo.models.dense import anchor_grid


def predictions(size, batch):
    grid = anchor_grid(((size // 8, size // 8),), (8,), torch.device("cpu"))
    points = grid.points
    boxes = torch.rand(batch, len(points), 5) * torch.tensor([8, 8, 30, 30, math.pi]) + torch.tensor([-4, -4, 8, 8, 0])
    boxes[..., :2] += points
    return torch.randn(batch, len(points), 3), boxes, grid


def objects(count, size, batch, low=14, high=40):
    boxes = torch.rand(count, 5) * torch.tensor([size, size, high - low, high - low, math.pi])
    boxes[:, 2:4] += low
    return Objects(torch.randint(batch, (count,)), boxes, torch.randint(3, (count,)))


@pytest.mark.parametrize("chunk", [1, 2**22])
def test_equals_a_loop_over_objects(chunk, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK", chunk)
    logits, boxes, grid = predictions(64, 2)
    truth = objects(9, 64, 2)
    wanted = {}
    for index, (image, box, label) in enumerate(zip(*truth, strict=True)):
        overlaps = probiou(boxes[image], box).double()
        metrics = logits[image, :, label].sigmoid() ** 0.5 * overlaps**6
        outline = Polygon(rbox_to_polygon(box).tolist())
        inside = [anchor for anchor, point in enumerate(grid.points.tolist()) if outline.contains(Point(point))]
        for anchor in sorted(inside, key=lambda anchor: -metrics[anchor])[:10]:
            wanted.setdefault((int(image), anchor), []).append((float(overlaps[anchor]), float(metrics[anchor]), index))
    assert any(len(claims) > 1 for claims in wanted.values())
    winners = {cell: max(claims) for cell, claims in wanted.items()}
    expected = {}
    for cell, (_, metric, index) in winners.items():
        overlaps, metrics, _ = zip(*(claim for claim in winners.values() if claim[2] == index), strict=True)
        expected[(*cell, index)] = metric / max(metrics) * max(overlaps)

    positives = zip(
        *(part.tolist() for part in TaskAlignedAssigner().assign(logits, boxes, grid, truth, probiou)), strict=True
    )
    found = {(*divmod(cell, 64), index): score for cell, index, score in positives if score}
    assert found == pytest.approx(expected, rel=1e-3)


def test_an_object_narrower_than_the_stride_gets_a_positive():
    truth = objects(300, 32, 1, low=0.5, high=3)._replace(images=torch.arange(300))
    positives = TaskAlignedAssigner().assign(*predictions(32, 300), truth, probiou)
    assert set(positives.objects[positives.scores > 0].tolist()) == set(range(300))


def test_5000_boxes_on_each_1024_px_tile_of_a_batch_of_16_need_no_large_tensor(largest):
    inputs, truth = predictions(1024, 16), objects(16 * 5000, 1024, 16)
    with largest:
        positives = TaskAlignedAssigner().assign(*inputs, truth, probiou)
    assert (positives.scores > 0).sum() > 16 * 5000
    assert largest.bytes < 20e6


def test_padding_gets_no_positive_and_changes_no_other():
    inputs, truth = predictions(64, 2), objects(9, 64, 2)
    padded = Objects(*(torch.cat([part, part]) for part in truth))
    padded.labels[9:] = -1
    plain, same = (TaskAlignedAssigner().assign(*inputs, each, probiou) for each in (truth, padded))
    maps = [torch.zeros(128).index_add_(0, each.cells, each.scores * (1 + each.objects)) for each in (plain, same)]
    assert maps[0].any() and torch.equal(*maps)
