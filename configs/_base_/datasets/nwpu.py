# NWPU VHR-10 (Cheng et al. 2014). Every fifth image is test.
_base_ = "loaders.py"

_classes = (
    "airplane",
    "ship",
    "storage_tank",
    "baseball_diamond",
    "tennis_court",
    "basketball_court",
    "ground_track_field",
    "harbor",
    "bridge",
    "vehicle",
)
_data = dict(data_root="data/NWPU-VHR-10", metainfo=dict(classes=_classes))
train_dataloader = dict(dataset=_data)
test_dataloader = dict(dataset=_data)
val_dataloader = val_evaluator = val_cfg = None  # there is no val split
del _classes, _data
