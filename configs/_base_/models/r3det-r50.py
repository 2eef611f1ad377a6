_base_ = "mmrotate::r3det/r3det-oc_r50_fpn_1x_dota.py"
for _key in set(_base_) - {"model"}:  # the rest is MMRotate's experiment on DOTA
    _base_.pop(_key)
del _key

model = dict(
    backbone=dict(init_cfg=dict(_delete_=True, type="msyolo.HubPretrained", repo="timm/resnet50.tv_in1k")),
    bbox_head_init=dict(num_classes=20),
    bbox_head_refine=[{**head, "num_classes": 20} for head in _base_.model.bbox_head_refine],
    test_cfg=dict(score_thr=0.001),
)
