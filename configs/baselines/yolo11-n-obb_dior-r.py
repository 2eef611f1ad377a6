_base_ = [
    "../_base_/models/yolo11-n-obb.py",
    "../_base_/datasets/dior-r.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]
