import pytest
import torch
import torchvision

from msyolo.models.baselines.reppoints import OrientedRepPointsHead


def test_a_batch_with_no_objects_is_learned_as_background(build, labelled):
    head = build("oriented-reppoints-r50_dior-r", backbone=dict(depth=18, init_cfg=None)).bbox_head
    assert isinstance(head, OrientedRepPointsHead)
    sample = labelled(torch.zeros(0, 8))
    sample.set_metainfo({"pad_shape": (32, 32)})
    maps = [torch.randn(1, 256, side, side) for side in (4, 2, 1, 1, 1)]

    losses = head.loss(maps, [sample])

    scores = torch.cat([level.flatten() for level in head(maps)[0]])
    expected = torchvision.ops.sigmoid_focal_loss(scores, torch.zeros_like(scores), reduction="sum")
    assert losses["loss_cls"].item() == pytest.approx(expected.item(), rel=1e-4)
