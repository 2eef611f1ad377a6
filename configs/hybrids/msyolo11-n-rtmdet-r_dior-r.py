_base_ = [
    "../_base_/models/rtmdet-r-tiny.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/rtmdet.py",
    "../_base_/runtime.py",
]

model = dict(
    backbone=dict(_delete_=True, type="msyolo.YOLO11Backbone", wtconv_stages=("P4", "P5")),
    neck=[
        dict(type="msyolo.YOLO11Neck", mix_blocks=("top_down_P4", "P3", "bottom_up_P4")),
        dict(type="mmdet.ChannelMapper", in_channels=[64, 128, 256], out_channels=96, norm_cfg=dict(type="BN")),
    ],
    bbox_head=dict(exp_on_reg=True),  # as in the large RTMDet-R; without it, boxes start with no area
)
train_dataloader = dict(batch_size=8)
optim_wrapper = dict(optimizer=dict(lr=0.001))
