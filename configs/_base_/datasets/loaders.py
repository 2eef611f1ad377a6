# What every dataset config shares. Labels stay as corners, and each YOLO head converts them to its own box type.
_meta_keys = ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "mosaic_paths")

train_dataloader = dict(
    batch_size=16,
    num_workers=8,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="msyolo.FolderDataset",
        split="train",
        pipeline=[
            dict(type="msyolo.LoadSample", size=640, cache_mb=512),
            dict(type="msyolo.MosaicAffine", size=640, scale=0.5, translate=0.1),
            dict(type="msyolo.RandomHSV"),
            dict(type="mmdet.RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
            dict(type="mmdet.PackDetInputs", meta_keys=_meta_keys),
        ],
    ),
)
# Validation and testing take the split and the input size from these, and run the images as prediction does.
_tester = dict(batch_size=1, num_workers=2, sampler=dict(type="DefaultSampler", shuffle=False))
_test_set = dict(
    type="msyolo.FolderDataset",
    test_mode=True,
    pipeline=[
        dict(type="msyolo.LoadImageFromFile"),  # OpenMMLab's inference functions replace this step
        dict(type="msyolo.LoadSample", size=640),
        dict(type="mmdet.PackDetInputs", meta_keys=_meta_keys),
    ],
)
val_dataloader = dict(**_tester, dataset=dict(**_test_set, split="val"))
test_dataloader = dict(**_tester, dataset=dict(**_test_set, split=None))
val_evaluator = dict(type="msyolo.DetectionMetric")
test_evaluator = dict(type="msyolo.DetectionMetric")
val_cfg = dict(type="msyolo.ValLoop")
test_cfg = dict(type="msyolo.TestLoop")
del _meta_keys, _tester, _test_set
