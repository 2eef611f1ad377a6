_base_ = "yolo11-n-obb.py"

model = dict(
    backbone=dict(type="msyolo.YOLOv8Backbone"),
    neck=dict(type="msyolo.YOLOv8Neck"),
    bbox_head=dict(type="msyolo.YOLOHead", num_classes=10, depthwise=False),
)
