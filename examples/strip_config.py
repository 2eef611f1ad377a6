_base_ = "msyolo::baselines/yolo11-n-obb_dior-r.py"
custom_imports = dict(imports=["strip_block"])

model = dict(
    backbone=dict(units=dict(P4=dict(type="StripBlock"))),
    neck=dict(units=dict(P3=dict(type="StripBlock", length=7))),
)
