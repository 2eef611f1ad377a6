# HWANet's Table 3: LEM without SIIM.
_base_ = "../hwanet/hwanet-n_nwpu.py"

model = dict(neck=dict(siim_blocks=()))
