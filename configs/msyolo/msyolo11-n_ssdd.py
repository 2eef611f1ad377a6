_base_ = [
    "../_base_/models/msyolo11-n.py",
    "../_base_/datasets/ssdd.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=1))
