title = "Nano detectors"
reference = "yolo11-n-obb"
scores = ["mAP50", "mAP75", "mAP50_95", "mAP50_small"]
rows = {
    "yolov8-n-obb": dict(name="YOLOv8n-OBB", config="baselines/yolov8-n-obb_dior-r.py"),
    "yolo11-n-obb": dict(name="YOLO11n-OBB", config="baselines/yolo11-n-obb_dior-r.py"),
    "msyolo11-n": dict(name="MS-YOLOv11", config="msyolo/msyolo11-n_dior-r.py"),
    "hwanet-n-obb": dict(name="HWANet-OBB", config="hwanet/hwanet-n-obb_dior-r.py"),
    "msyolo-plus-n": dict(name="MS-YOLO+", config="msyolo/msyolo-plus-n_dior-r.py"),
    "ultralytics-yolo11n": dict(name="Ultralytics YOLO11n-OBB", ultralytics="yolo11n-obb"),
    "ultralytics-yolo26n": dict(name="Ultralytics YOLO26n-OBB", ultralytics="yolo26n-obb"),
}
