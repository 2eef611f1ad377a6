_base_ = [
    "../_base_/models/hwanet-n.py",
    "../_base_/datasets/sar-airport.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=1))
train_dataloader = dict(batch_size=4)
