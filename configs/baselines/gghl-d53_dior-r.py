_base_ = [
    "../_base_/models/gghl-d53.py",
    "../_base_/datasets/dior-r-rbox.py",
    "../_base_/schedules/1x.py",
    "../_base_/runtime.py",
]

_base_.train_dataloader.dataset.pipeline[1:1] = [
    dict(type="msyolo.MosaicAffine", size=800, mosaic=0.0, scale=0.25, translate=0.1),
    dict(type="msyolo.RandomHSV"),
]
train_cfg = dict(max_epochs=151, val_interval=10)
train_dataloader = dict(batch_size=18)
optim_wrapper = dict(optimizer=dict(lr=0.0002, nesterov=True, weight_decay=0.0005))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, begin=0, end=5, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min=1e-6, begin=5, end=151, convert_to_iter_based=True),
]
