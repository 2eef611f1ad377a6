_base_ = [
    "../_base_/models/aopg-r50.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/1x.py",
    "../_base_/runtime.py",
]

optim_wrapper = dict(optimizer=dict(lr=0.005))
