model = dict(
    type="mmdet.SingleStageDetector",
    data_preprocessor=dict(
        type="mmdet.DetDataPreprocessor",
        mean=[0, 0, 0],
        std=[255, 255, 255],
        bgr_to_rgb=True,
        pad_size_divisor=32,
        boxtype2tensor=False,
    ),
    # It starts from scratch, so BatchNorm must learn its statistics.
    backbone=dict(type="mmdet.Darknet", depth=53, out_indices=(3, 4, 5), norm_eval=False),
    neck=dict(type="msyolo.GGHLNeck", in_channels=[256, 512, 1024], out_channels=[128, 256, 512]),
    bbox_head=dict(type="msyolo.GGHLHead", num_classes=20, in_channels=[128, 256, 512]),
    test_cfg=dict(nms_pre=2000, score_thr=0.001, nms=dict(type="nms_quadri", iou_threshold=0.45), max_per_img=2000),
)
