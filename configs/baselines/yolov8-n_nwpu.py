_base_ = [
    "../_base_/models/yolov8-n.py",
    "../_base_/datasets/nwpu.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]

train_dataloader = dict(batch_size=4)
