title = "WTConv and the Mix Structure Block (MS-YOLOv11, Table 6)"
reference = "yolo11-n-obb"
scores = ["mAP50", "mAP75", "mAP50_95", "mAP50_small"]
rows = {
    "yolo11-n-obb": dict(name="YOLO11n-OBB", config="baselines/yolo11-n-obb_dior-r.py"),
    "yolo11-n-obb-wtconv": dict(name="YOLO11n-OBB + WTConv", config="ablations/yolo11-n-obb-wtconv_dior-r.py"),
    "yolo11-n-obb-mix": dict(name="YOLO11n-OBB + Mix", config="ablations/yolo11-n-obb-mix_dior-r.py"),
    "msyolo11-n": dict(name="MS-YOLOv11", config="msyolo/msyolo11-n_dior-r.py"),
}
quoted = dict(
    source="MS-YOLOv11, Table 6: DIOR-R on a 60/20/20 split, in percent, matched by ProbIoU; FPS on an A100.",
    table=[
        ["Variant", "Parameters", "mAP50", "mAP75", "mAP50-95", "FPS"],
        ["YOLOv11-OBB", "2,802,647", "85.75", "71.86", "66.66", "302.17"],
        ["YOLOv11-OBB + WTConv", "2,741,591", "86.96", "73.62", "68.88", "420.35"],
        ["YOLOv11-OBB + Mix", "3,254,025", "87.81", "75.79", "70.50", "376.43"],
        ["MS-YOLOv11", "2,865,383", "88.33", "76.19", "70.90", "447.81"],
    ],
)
