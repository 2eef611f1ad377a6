_base_ = "nano.py"

title = "Nano detectors on HIT-UAV"
options = dict(imgsz=640, epochs=30)
