_base_ = [
    "../_base_/models/yolo11-n-obb.py",
    "../_base_/datasets/nwpu.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(type="msyolo.YOLOHead", num_classes=10))
train_dataloader = dict(batch_size=4)
