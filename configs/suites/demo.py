# tools/demo.py fits the input size, the epochs and the numbers of images to the data.
title = "Demo"
reference = "yolo11-n-obb"
options = dict(imgsz=256, batch=8, epochs=4)
rows = {
    "yolo11-n-obb": dict(name="YOLO11n-OBB", config="baselines/yolo11-n-obb_dior-r.py"),
    "msyolo11-n": dict(name="MS-YOLOv11", config="msyolo/msyolo11-n_dior-r.py"),
    "hwanet-n-obb": dict(name="HWANet-OBB", config="hwanet/hwanet-n-obb_dior-r.py"),
}
