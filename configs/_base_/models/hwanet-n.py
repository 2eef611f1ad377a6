_base_ = "yolov8-n.py"

model = dict(
    backbone=dict(lem_stages=("P3", "P5")),
    neck=dict(lem=True, siim_blocks=("top_down_P4", "P3", "bottom_up_P4")),
)
