_base_ = [
    "../_base_/models/fcosr-r50.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/1x.py",
    "../_base_/runtime.py",
]

_base_.train_dataloader.dataset.pipeline[-2:-1] = [
    dict(type="mmdet.RandomFlip", prob=0.5),
    dict(type="RandomChoiceRotate", angles=[90, 180, -90], prob=0.75),
    dict(type="RandomChoiceRotate", angles=[30, 60], prob=0.5),
]
_base_.param_scheduler[1].update(end=36, milestones=[24, 33])
train_cfg = dict(max_epochs=36)
train_dataloader = dict(batch_size=16)
optim_wrapper = dict(optimizer=dict(lr=0.01))
