_base_ = [
    "../_base_/models/yolov8-n.py",
    "../_base_/datasets/dior-r.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(type="msyolo.YOLOOBBHead", num_classes=20))
