_base_ = "yolo11-n-obb.py"

model = dict(
    backbone=dict(wtconv_stages=("P4", "P5"), wtconv=dict(kernel_size=5, levels=1, basis="haar")),
    neck=dict(mix_blocks=("top_down_P4", "P3", "bottom_up_P4")),
)
