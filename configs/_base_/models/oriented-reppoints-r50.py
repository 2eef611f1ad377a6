_base_ = "mmrotate::oriented_reppoints/oriented-reppoints-qbox_r50_fpn_1x_dota.py"
for _key in set(_base_) - {"model"}:  # the rest is MMRotate's experiment on DOTA
    _base_.pop(_key)
del _key

model = dict(
    backbone=dict(init_cfg=dict(_delete_=True, type="msyolo.HubPretrained", repo="timm/resnet50.tv_in1k")),
    bbox_head=dict(type="msyolo.OrientedRepPointsHead", num_classes=20),  # MMRotate's, but learns from empty images
    test_cfg=dict(score_thr=0.001),
)
find_unused_parameters = True  # the head inherits a weight, moment_transfer, that it never uses
