# HWANet's Table 6: HFDSA without the distance decay.
_base_ = "../hwanet/hwanet-n_nwpu.py"

model = dict(neck=dict(siim=dict(decay=False)))
