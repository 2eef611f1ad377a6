# HWANet's Table 5: every LEM keeps the HH band.
_base_ = "../hwanet/hwanet-n_nwpu.py"

model = dict(backbone=dict(keep_hh=True), neck=dict(keep_hh=True))
