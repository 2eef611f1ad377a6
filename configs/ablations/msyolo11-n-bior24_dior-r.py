# MS-YOLOv11's Table 5: bior2.4 in place of Haar.
_base_ = "../msyolo/msyolo11-n_dior-r.py"

model = dict(backbone=dict(wtconv=dict(basis="bior2.4")))
