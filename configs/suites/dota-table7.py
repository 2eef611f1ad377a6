# Trains on tiles of the train scenes, and scores the val scenes whole. See docs/benchmark.md.
_base_ = "table7.py"

title = "The detectors of MS-YOLOv11's Table 7, on DOTA-v1.0"
split = "val"
scores = ["mAP50", "mAP50_voc07", "mAP50_probiou", "mAP75", "mAP50_95"]
classes = dict(STO="storage-tank", VE="small-vehicle")
options = dict(imgsz=1024, cfg_options={"train_dataloader.dataset.tile": 1024})
quoted = dict(
    source="MS-YOLOv11, Table 2: DOTA, matched by ProbIoU. The paper names neither the split nor any tiling.",
    table=[
        ["Method", "SH", "STO", "VE", "mAP"],
        ["YOLOv11obb", "0.9016", "0.7674", "0.7221", "0.7219"],
        ["MS-YOLOv11obb", "0.7885", "0.7692", "0.8019", "0.7532"],
    ],
)
