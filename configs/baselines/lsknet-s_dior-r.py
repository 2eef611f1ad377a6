_base_ = [
    "../_base_/models/lsknet-s.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/1x.py",
    "../_base_/runtime.py",
]

_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="RandomRotate", prob=0.5, angle_range=180))
train_dataloader = dict(batch_size=8)
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=0.0001, weight_decay=0.05))
