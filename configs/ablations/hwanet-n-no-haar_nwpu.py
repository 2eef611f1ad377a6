# HWANet's Table 7: HFDSA on the full map, without the Haar transform.
_base_ = "../hwanet/hwanet-n_nwpu.py"

model = dict(neck=dict(siim=dict(haar=False)))
