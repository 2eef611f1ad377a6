_base_ = [
    "../_base_/models/rtmdet-r-tiny.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/rtmdet.py",
    "../_base_/runtime.py",
]

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="RandomRotate", prob=0.5, angle_range=180))
train_dataloader = dict(batch_size=8)
