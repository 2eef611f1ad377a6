_base_ = "msyolo-plus-n_dior-r.py"

# HIT-UAV (Suo et al. 2023): thermal images from drones, with rotated boxes.
_data = dict(data_root="data/HIT-UAV", metainfo=dict(classes=("Bicycle", "Car", "Person")))
train_dataloader = dict(dataset=_data)
val_dataloader = dict(dataset=_data)
test_dataloader = dict(dataset=_data)
del _data

model = dict(bbox_head=dict(num_classes=3))
