_base_ = "retinanet-o-r50.py"

model = dict(
    type="mmdet.FCOS",
    neck=dict(add_extra_convs="on_output", relu_before_extra_convs=True),
    bbox_head=dict(
        _delete_=True,
        type="msyolo.FCOSRHead",
        num_classes=20,
        in_channels=256,
        strides=[8, 16, 32, 64, 128],
        norm_cfg=dict(type="GN", num_groups=32),
        bbox_coder=dict(type="msyolo.CentreOffsetCoder"),
        loss_cls=dict(type="mmdet.QualityFocalLoss", use_sigmoid=True, beta=2.0),
        loss_bbox=dict(type="msyolo.ProbIoULoss"),
    ),
    train_cfg=dict(_delete_=True, assigner=dict(type="msyolo.EllipseAssigner")),
)
