import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from msyolo.engine import Muon
from msyolo.errors import UserError
from msyolo.evaluation.metric import to_detections
from msyolo.geometry import polygon_to_hbox, rbox_to_polygon
from msyolo.models import YOLOHead, YOLOOBBHead
from msyolo.models.losses import distribution_loss, square_angle_loss
from msyolo.scoring import Truth, score


def maps(size, batch=1):
    return [torch.randn(batch, 16, size // stride, size // stride) for stride in (8, 16, 32)]


@pytest.mark.parametrize("kind", [YOLOHead, YOLOOBBHead])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_with_a_huge_and_a_tiny_box(kind, dtype, labelled):
    head = kind(2, [16] * 3)
    boxes = torch.tensor([[20, 20, 900, 900, 0.2], [32, 32, 2, 2, 0.0]])
    with torch.autocast("cpu", dtype):
        losses = head.loss(maps(64), [labelled(boxes)])
    assert all(loss.dtype == torch.float32 and 0 < loss < math.inf for loss in losses.values())


def test_the_loss_does_not_depend_on_how_a_box_is_written(labelled):
    head, inputs = YOLOOBBHead(1, [16] * 3), maps(64)
    box = torch.tensor([[30, 34, 40, 14, 0.4]])
    corners = rbox_to_polygon(box)
    forms = [
        torch.tensor([[30, 34, 14, 40, 0.4 - math.pi / 2]]),
        *(corners[:, order].flatten(1) for order in ([2, 1, 0, 3], [0, 2, 1, 3])),
    ]
    expected = head.loss(inputs, [labelled(box)])
    for form in forms:
        torch.testing.assert_close(head.loss(inputs, [labelled(form)]), expected, atol=1e-4, rtol=1e-4)


def test_the_upright_head_learns_the_hull(labelled):
    head, inputs, box = YOLOHead(1, [16] * 3), maps(64), torch.tensor([[30, 34, 40, 14, 0.4]])
    hull = polygon_to_hbox(rbox_to_polygon(box))
    torch.testing.assert_close(head.loss(inputs, [labelled(box)]), head.loss(inputs, [labelled(hull)]))


def test_a_label_beyond_num_classes_is_refused(labelled):
    sample = labelled(torch.tensor([[10.0, 10, 30, 30]]))
    sample.gt_instances.labels += 2
    with pytest.raises(UserError, match="index 2, but num_classes is 2"):
        YOLOHead(2, [16] * 3).loss(maps(64), [sample])


@pytest.mark.parametrize("kind", [YOLOHead, YOLOOBBHead])
def test_predictions_are_bounded_and_return_to_the_original_size(kind, labelled):
    head, inputs = kind(3, [16] * 3, test_cfg={"score_thr": 0, "max_per_img": 50}).eval(), maps(1024)
    sample = labelled(torch.zeros(0, 4))
    sample.set_metainfo({"scale_factor": (0.5, 0.5)})
    with torch.no_grad():
        (small,), (large,) = (head.predict(inputs, [sample], rescale) for rescale in (False, True))
    assert len(small) == 50
    torch.testing.assert_close(large.bboxes[:, :4], 2 * small.bboxes[:, :4])


def test_distribution_loss_is_two_weighted_cross_entropies():
    logits, distances = torch.randn(6, 4, 16), torch.rand(6, 4) * 14.9
    below = distances.long()

    def entropy(bins):
        return F.cross_entropy(logits.transpose(1, 2), bins, reduction="none")

    expected = entropy(below) * (below + 1 - distances) + entropy(below + 1) * (distances - below)
    torch.testing.assert_close(distribution_loss(logits, distances), expected.mean(1))


def test_the_angle_loss_fades_for_long_boxes():
    targets = torch.tensor([[0, 0, 10, 10, 0], [0, 0, 10, 10, math.pi / 2 + 0.3], [0, 0, math.e**3, 1, 0]])
    expected = [math.sin(0.6) ** 2, 0, math.sin(0.6) ** 2 / math.e]
    assert square_angle_loss(torch.full((3,), 0.3), targets).tolist() == pytest.approx(expected, abs=1e-6)


def test_the_angle_of_squares_is_learned(build, labelled):
    """40 x 40 squares at 0 to 85 degrees. A square turned by 45 degrees has an IoU of only 0.71."""
    boxes = torch.tensor([[32, 32, 40, 40, math.radians(degrees)] for degrees in range(0, 90, 5)])
    polygons, images = rbox_to_polygon(boxes).numpy(), np.zeros((len(boxes), 64, 64, 3), np.uint8)
    for image, polygon in zip(images, polygons, strict=True):
        cv2.fillPoly(image, [np.rint((polygon - 0.5) * 16).astype(np.int32)], (255,) * 3, cv2.LINE_AA, 4)
    inputs, samples = torch.from_numpy(images).permute(0, 3, 1, 2) / 255, [labelled(box[None]) for box in boxes]
    model = build("yolo11-n-obb_dior-r", bbox_head={"num_classes": 1})
    optimizer, steps = Muon(model.parameters()), 70
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
        optimizer.zero_grad()
        sum(model.loss(inputs, samples).values()).backward()
        optimizer.step()
    with torch.no_grad():  # on the batch's own statistics, which so few steps do not settle
        found = [to_detections(sample.pred_instances) for sample in model.predict(inputs, samples)]
    truths = [Truth(polygon[None], np.zeros(1, int), np.zeros(1, bool)) for polygon in polygons]
    assert score(truths, found, ["square"])["mAP75"] > 0.95
    best = torch.stack([sample.pred_instances.bboxes[0, 4] for sample in samples])
    assert (2 * (best - boxes[:, 4])).sin().abs().median() < math.sin(math.radians(2 * 3))


@pytest.mark.parametrize(("predicted", "true"), [(0.75 * math.pi, -0.07), (-0.25 * math.pi, 1.64)])
def test_sides_are_not_drawn_to_a_form_beyond_the_angles_range(predicted, true):
    head, point, stride = YOLOOBBHead(1, [16] * 3), torch.zeros(1, 2), torch.full((1, 1), 8.0)
    sides = torch.zeros(1, 4, 16, requires_grad=True)
    box, target = torch.tensor([[0, 0, 30, 30, predicted]]), torch.tensor([[0, 0, 64, 16, true]])
    head._box_losses(box, sides, target, point, stride)["dfl"].sum().backward()
    # The nearest form is 64 wide, half a turn from `true`. The reachable one is 16 wide.
    assert sides.grad[0].argmin(1).tolist() == [1, 4, 1, 4]
