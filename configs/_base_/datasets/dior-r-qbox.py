# DIOR-R as MMRotate's detectors train on it: 800 px, flips and no mosaic. Labels stay as corners.
_base_ = "dior-r.py"

train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        pipeline=[
            dict(type="msyolo.LoadSample", size=800),
            dict(type="mmdet.RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
            dict(type="mmdet.PackDetInputs"),
        ]
    ),
)
_base_.val_dataloader.dataset.pipeline[1].size = 800
_base_.test_dataloader.dataset.pipeline[1].size = 800
