_base_ = "../baselines/yolo11-n-obb_dior-r.py"

model = dict(
    # ImageNet's statistics, as the weights expect.
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], pad_value=0),
    backbone=dict(
        _delete_=True,
        type="msyolo.TIMMBackbone",
        model_name="mobilenetv4_conv_small",
        init_cfg=dict(type="msyolo.HubPretrained", repo="timm/mobilenetv4_conv_small.e2400_r224_in1k"),
    ),
)
