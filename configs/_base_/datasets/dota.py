# DOTA-v1.0 (Xia et al. 2018), as whole scenes in train/ and val/. They are cut into tiles as they are read.
_base_ = "loaders.py"

_classes = (
    "plane",
    "baseball-diamond",
    "bridge",
    "ground-track-field",
    "small-vehicle",
    "large-vehicle",
    "ship",
    "tennis-court",
    "basketball-court",
    "storage-tank",
    "soccer-ball-field",
    "roundabout",
    "harbor",
    "swimming-pool",
    "helicopter",
)
_data = dict(data_root="data/DOTA", metainfo=dict(classes=_classes))
train_dataloader = dict(dataset=_data)
val_dataloader = dict(dataset=_data)
test_dataloader = dict(dataset=_data)
del _classes, _data
