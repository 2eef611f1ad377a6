# HWANet's Table 3: SIIM without LEM.
_base_ = "../hwanet/hwanet-n_nwpu.py"

model = dict(backbone=dict(lem_stages=()), neck=dict(lem=False))
