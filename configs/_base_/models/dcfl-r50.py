_base_ = "retinanet-o-r50.py"

model = dict(
    bbox_head=dict(
        _delete_=True,
        type="msyolo.DCFLHead",
        num_classes=20,
        in_channels=256,
        strides=[8, 16, 32, 64, 128],
        bbox_coder=dict(type="DeltaXYWHTRBBoxCoder", angle_version="le135", norm_factor=1, proj_xy=True),
        loss_cls=dict(type="mmdet.FocalLoss", use_sigmoid=True, gamma=2.0, alpha=0.25),
        loss_bbox=dict(type="msyolo.LogIoULoss"),
    ),
    train_cfg=dict(_delete_=True, assigner=dict(type="msyolo.CoarseToFineAssigner", topk=16, topq=12)),
    test_cfg=dict(nms=dict(iou_threshold=0.4)),
)
