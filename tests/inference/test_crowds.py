"""Limits on the number of boxes bound the work on weak ones, and never cost a confident object."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData

from msyolo.errors import UserError
from msyolo.geometry.suppression import Suppression
from msyolo.inference.backends.openmmlab import OpenMMLabBackend
from msyolo.inference.classes import one_per_object
from msyolo.structures import Detections

BOXES = torch.nn.functional.pad(torch.cartesian_prod(torch.arange(50.0), torch.arange(100.0)) * 20, (0, 2), value=8)


@pytest.mark.parametrize("oriented", [True, False])
@pytest.mark.parametrize(("limit", "confident", "kept"), [(2000, 2500, 2500), (2000, 10, 2000), (100, 2500, 100)])
def test_a_yolo_head(oriented, limit, confident, kept):
    boxes = torch.nn.functional.pad(BOXES, (0, 1)).repeat_interleave(13, 0)  # over 30,000 confident candidates
    scores = torch.where(torch.arange(len(boxes)) < 13 * confident, 0.9, 0.1)[:, None]
    assert len(Suppression(oriented, 0.3, 30000, limit)(boxes[None], scores[None], 0.001)[0][0]) == kept


@pytest.mark.parametrize("settings", [(0.3, -1, 2000), (0.3, 30000, -1), (30, 30000, 2000)])
def test_a_yolo_head_refuses_limits_that_mean_nothing(settings):
    with pytest.raises(UserError, match="A YOLO head needs"):
        Suppression(True, *settings)


class Crowd(torch.nn.Module):
    """2,500 objects, each of which takes four candidates."""

    def __init__(self, limit):
        super().__init__()
        self.test_cfg, self.data_preprocessor = (
            {"score_thr": 0.05, "nms_pre": limit, "max_per_img": limit},
            SimpleNamespace(),
        )

    def test_step(self, batch):
        count = min(2500, self.test_cfg["nms_pre"] // 4, self.test_cfg["max_per_img"])
        found = InstanceData(bboxes=BOXES[:count], scores=torch.ones(count), labels=torch.zeros(count).long())
        return [SimpleNamespace(pred_instances=found)]


@pytest.mark.parametrize(("limit", "kept"), [(2000, 2500), (100, 25)])
def test_any_other_head_is_run_again_and_left_as_it_was(limit, kept):
    model = Crowd(limit)
    (found,) = OpenMMLabBackend(model, torch.device("cpu"))(np.zeros((1, 32, 32, 3), np.uint8), 0.25)
    assert len(found.scores) == kept and model.test_cfg == Crowd(limit).test_cfg


def test_one_object_under_two_classes_keeps_the_better():
    box = np.array([[0.0, 0], [100, 0], [100, 20], [0, 20]])
    found = Detections(box + np.array([0, 2, 10])[:, None, None] * [1, 0], np.array([0.9, 0.8, 0.7]), np.arange(3))
    assert one_per_object(found).labels.tolist() == [0, 2]
    assert not len(one_per_object(found.take(np.zeros(3, bool))).labels)


@pytest.mark.parametrize("vote", [False, True])
def test_a_gpus_one_pass_over_a_batch_equals_a_pass_for_each_image(vote, monkeypatch):
    boxes, scores = torch.rand(3, 60, 5) * torch.tensor([20, 20, 5, 5, 1]) + 10, torch.rand(3, 60, 2)
    suppression = Suppression(True, 0.3, 30000, 2000, vote)
    expected = suppression(boxes, scores, 0.3)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(suppression(boxes, scores, 0.3), expected)
    assert all(box in boxes[0].tolist() for box in expected[0][0].tolist()) != vote
