"""MMRotate's own Rotated Faster R-CNN runs on the supplied kernels."""

import torch
from mmdet.structures import DetDataSample
from mmengine.hub import get_config
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from mmrotate.structures import RotatedBoxes


def test_rotated_faster_rcnn_trains_and_predicts():
    config = get_config("mmrotate::rotated_faster_rcnn/rotated-faster-rcnn-le90_r50_fpn_1x_dota.py").model
    config.backbone.update(depth=18, init_cfg=None)
    config.neck.in_channels = [64, 128, 256, 512]
    config.train_cfg.rcnn.sampler.num = 16
    config.test_cfg.rpn.max_per_img = 16
    config.test_cfg.rcnn.score_thr = 0
    sample = DetDataSample(metainfo={"img_shape": (64, 64), "ori_shape": (64, 64), "scale_factor": (1, 1)})
    sample.gt_instances = InstanceData(bboxes=RotatedBoxes([[30, 30, 40, 20, 0.3]]), labels=torch.tensor([1]))
    torch.manual_seed(0)
    batch = {"inputs": [torch.rand(3, 64, 64) * 255], "data_samples": [sample]}

    with DefaultScope.overwrite_default_scope("mmrotate"):
        model = MODELS.build(config)
        losses = model(**model.data_preprocessor(batch, training=True), mode="loss")
        # The second stage's losses reach the backbone only through roi_align's backward pass.
        (losses["loss_cls"] + losses["loss_bbox"]).backward()
        with torch.no_grad():
            (result,) = model.eval().test_step(batch)

    gradient = model.backbone.layer2[0].conv1.weight.grad
    assert gradient.isfinite().all() and gradient.any()
    assert len(result.pred_instances) > 0
