_base_ = "mmrotate::rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py"
for _key in set(_base_) - {"model"}:  # the rest is MMRotate's experiment on DOTA
    _base_.pop(_key)
del _key

# SyncBN needs several GPUs, and the backbone's weights lie on a host that not every machine reaches.
model = dict(
    data_preprocessor=dict(pad_size_divisor=32),
    backbone=dict(norm_cfg=dict(type="BN"), init_cfg=None),
    neck=dict(norm_cfg=dict(type="BN")),
    bbox_head=dict(num_classes=20, norm_cfg=dict(type="BN")),
    test_cfg=dict(score_thr=0.001),
)
