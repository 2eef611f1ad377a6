# HWANet's Table 4: SIIM without LEM, and a 3x3 Conv in place of HFDSA.
_base_ = "yolov8-n-siim_nwpu.py"

model = dict(neck=dict(siim=dict(attention=False)))
