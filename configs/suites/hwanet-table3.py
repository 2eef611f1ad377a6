title = "LEM and SIIM (HWANet, Table 3)"
reference = "yolov8-n"
scores = ["mAP50", "mAP75", "mAP50_95", "mAP50_small"]
classes = dict(GTR="ground_track_field", B="bridge")
rows = {
    "yolov8-n": dict(name="YOLOv8n", config="baselines/yolov8-n_nwpu.py"),
    "yolov8-n-lem": dict(name="YOLOv8n + LEM", config="ablations/yolov8-n-lem_nwpu.py"),
    "yolov8-n-siim": dict(name="YOLOv8n + SIIM", config="ablations/yolov8-n-siim_nwpu.py"),
    "hwanet-n": dict(name="HWANet", config="hwanet/hwanet-n_nwpu.py"),
}
quoted = dict(
    source="HWANet, the text on its Table 3: NWPU VHR-10, in percent. A dash is a figure that the text does not give.",
    table=[
        ["Variant", "GTR", "B", "mAP50", "Params (M)"],
        ["Baseline", "77.0", "70.4", "91.6", "-"],
        ["Baseline + LEM", "-", "-", "92.4", "2.67"],
        ["Baseline + SIIM", "-", "-", "92.7", "-"],
        ["HWANet", "78.2", "84.9", "93.1", "2.75"],
    ],
)
