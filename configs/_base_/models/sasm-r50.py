_base_ = "mmrotate::sasm_reppoints/sasm-reppoints-qbox_r50_fpn_1x_dota.py"
for _key in set(_base_) - {"model"}:  # the rest is MMRotate's experiment on DOTA
    _base_.pop(_key)
del _key

model = dict(
    backbone=dict(init_cfg=dict(_delete_=True, type="msyolo.HubPretrained", repo="timm/resnet50.tv_in1k")),
    # BCConvexGIoULoss runs only on CUDA. Its gradient is this loss's, so only the logged value differs.
    bbox_head=dict(num_classes=20, loss_bbox_init=dict(type="ConvexGIoULoss")),
    # The head compares the bare name, so the scope goes beside it.
    train_cfg=dict(refine=dict(assigner=dict(type="SASAssigner", _scope_="msyolo"))),
    test_cfg=dict(score_thr=0.001),
)
