_base_ = "oriented-rcnn-r50.py"

model = dict(
    rpn_head=dict(
        _delete_=True,
        type="msyolo.AOPGHead",
        in_channels=256,
        strides=[4, 8, 16, 32, 64],
        loss_centre=dict(type="mmdet.FocalLoss", use_sigmoid=True, gamma=2.0, alpha=0.25),
        loss_coarse=dict(type="mmdet.SmoothL1Loss", beta=1.0),
        bbox_coder=dict(
            type="DeltaXYWHTRBBoxCoder",
            angle_version="le90",
            edge_swap=True,
            proj_xy=True,
            target_stds=[0.5, 0.5, 1.0, 1.0, 0.5],
        ),
        loss_cls=dict(type="mmdet.CrossEntropyLoss", use_sigmoid=True),
        loss_bbox=dict(type="mmdet.SmoothL1Loss", beta=1 / 9),
    ),
    roi_head=dict(bbox_roi_extractor=dict(type="msyolo.EnlargedRoIExtractor", factors=[1.4, 1.2])),
    train_cfg=dict(rpn=dict(assigner=dict(iou_calculator=dict(type="RBboxOverlaps2D")), allowed_border=-1)),
    test_cfg=dict(rcnn=dict(nms=dict(iou_threshold=0.5))),
)
