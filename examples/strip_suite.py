title = "Strip blocks in YOLO11n-OBB"
reference = "baseline"
rows = {
    "baseline": dict(name="YOLO11n-OBB", config="baselines/yolo11-n-obb_dior-r.py"),
    "strip": dict(name="With strip blocks", config="strip_config.py"),
}
