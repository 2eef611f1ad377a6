# MS-YOLOv11's Table 6: the Mix Structure Block without WTConv.
_base_ = "../msyolo/msyolo11-n_dior-r.py"

model = dict(backbone=dict(wtconv_stages=()))
