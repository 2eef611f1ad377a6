_base_ = "oriented-rcnn-r50.py"

# The authors' ImageNet weights are for non-commercial use only, so the backbone starts from scratch.
model = dict(backbone=dict(_delete_=True, type="msyolo.LSKNet"), neck=dict(in_channels=[64, 128, 320, 512]))
