import numpy as np
import pytest
import torch
from torch import nn
from torchvision.ops import DeformConv2d

from msyolo.analysis.complexity import complexity, count
from msyolo.benchmark.timing import time_calls


def test_flops_and_memory_equal_a_count_by_hand():
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(8, 4, 1), nn.Conv2d(4, 2, 1))
    image = torch.rand(1, 3, 10, 10)
    counts = count(model, lambda: model(image).flatten())
    assert counts["gflops"] * 1e9 == pytest.approx(2 * 100 * (3 * 8 * 9 + 8 * 4 + 4 * 2))
    assert counts["activation_mb"] * 1e6 == pytest.approx(4 * 100 * (8 + 4))


def test_a_deformable_convolution_counts_as_a_plain_one():
    model, image, offsets = DeformConv2d(3, 8, 3, padding=1), torch.rand(1, 3, 10, 10), torch.rand(1, 18, 10, 10)
    assert count(model, lambda: model(image, offsets))["gflops"] * 1e9 == pytest.approx(2 * 100 * 3 * 8 * 9)


def test_yolo11n_obb_has_its_published_flops(build):
    counts = complexity(build("yolo11-n-obb_dior-r").eval(), np.zeros((8, 8, 3), np.uint8), 640)
    assert counts["parameters"] == 2_657_623
    assert counts["gflops"] == pytest.approx(6.6, abs=0.15)


def test_times_are_medians_per_image_without_the_first_call():
    costs, seen = iter([1000, 8, 4, 400]), []

    def detect(images):
        seen.append(images)
        return {"network": next(costs)}

    assert time_calls(detect, ["a", "b", "c"], batch=2, calls=3)["network"] == 4
    assert seen[1:] == [["a", "b"], ["c", "a"], ["b", "c"]]
