# MS-YOLOv11's Table 6: WTConv without the Mix Structure Block.
_base_ = "../msyolo/msyolo11-n_dior-r.py"

model = dict(neck=dict(mix_blocks=()))
