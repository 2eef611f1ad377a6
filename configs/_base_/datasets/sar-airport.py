# SAR-Airport-1.0, with upright YOLO labels. Every fifth image is test.
_base_ = "loaders.py"

_classes = ("airport",)
_data = dict(data_root="data/SAR-Airport-1.0", metainfo=dict(classes=_classes))
train_dataloader = dict(dataset=_data)
test_dataloader = dict(dataset=_data)
val_dataloader = val_evaluator = val_cfg = None  # there is no val split
del _classes, _data
