# HWANet's Table 4: a 3x3 Conv in place of HFDSA.
_base_ = "../hwanet/hwanet-n_nwpu.py"

model = dict(neck=dict(siim=dict(attention=False)))
