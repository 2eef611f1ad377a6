_base_ = [
    "../_base_/models/s2anet-r50.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/1x.py",
    "../_base_/runtime.py",
]
