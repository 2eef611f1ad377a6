# SSDD with rotated boxes (Zhang et al. 2021), on its official split.
_base_ = "loaders.py"

_classes = ("ship",)
_data = dict(data_root="data/SSDD", metainfo=dict(classes=_classes))
train_dataloader = dict(dataset=_data)
test_dataloader = dict(dataset=_data)
val_dataloader = val_evaluator = val_cfg = None  # there is no val split
del _classes, _data
