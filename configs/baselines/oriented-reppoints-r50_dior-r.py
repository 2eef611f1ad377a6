_base_ = [
    "../_base_/models/oriented-reppoints-r50.py",
    "../_base_/datasets/dior-r-qbox.py",
    "../_base_/schedules/1x.py",
    "../_base_/runtime.py",
]

optim_wrapper = dict(optimizer=dict(lr=0.008))
