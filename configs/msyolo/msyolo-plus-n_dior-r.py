_base_ = [
    "../_base_/models/msyolo-plus-n.py",
    "../_base_/datasets/dior-r.py",
    "../_base_/schedules/yolo.py",
    "../_base_/runtime.py",
]

# At its whole rate, Muon overwrites what the backbone has learned.
# From scratch, set optim_wrapper.paramwise_cfg=None.
_gentle = dict(optim_wrapper=dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))))
recipes = dict(short=_gentle, transfer=_gentle, finetune=_gentle)
del _gentle
