model = dict(
    type="msyolo.YOLODetector",
    data_preprocessor=dict(
        type="mmdet.DetDataPreprocessor",
        mean=[0, 0, 0],
        std=[255, 255, 255],
        bgr_to_rgb=True,
        pad_size_divisor=32,
        pad_value=114 / 255,
    ),
    backbone=dict(type="msyolo.YOLO11Backbone", scale="n"),
    neck=dict(type="msyolo.YOLO11Neck"),
    bbox_head=dict(type="msyolo.YOLOOBBHead", num_classes=20),
    train_cfg=dict(assigner=dict(type="msyolo.TaskAlignedAssigner", topk=10, alpha=0.5, beta=6.0)),
    test_cfg=dict(score_thr=0.001, nms_pre=30000, max_per_img=2000),
)
