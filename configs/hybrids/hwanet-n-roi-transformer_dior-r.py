_base_ = "msyolo11-n-roi-transformer_dior-r.py"

model = dict(
    backbone=dict(_delete_=True, type="msyolo.YOLOv8Backbone", lem_stages=("P3", "P5")),
    neck=[
        dict(type="msyolo.YOLOv8Neck", lem=True, siim_blocks=("top_down_P4", "P3", "bottom_up_P4")),
        _base_.model.neck[1],
    ],
)
