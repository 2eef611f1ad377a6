_base_ = "yolo11-n-obb.py"

model = dict(
    # ImageNet's statistics, as the weights expect.
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], pad_value=0),
    backbone=dict(
        _delete_=True,
        type="msyolo.TIMMBackbone",
        model_name="mobilenetv3_large_100",
        out_indices=(0, 1, 2),
        init_cfg=dict(type="msyolo.HubPretrained", repo="timm/mobilenetv3_large_100.ra_in1k"),
    ),
    neck=dict(type="msyolo.PlusNeck"),
)
