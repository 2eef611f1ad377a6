# MS-YOLOv11's Table 5: bior1.3 in place of Haar.
_base_ = "../msyolo/msyolo11-n_dior-r.py"

model = dict(backbone=dict(wtconv=dict(basis="bior1.3")))
