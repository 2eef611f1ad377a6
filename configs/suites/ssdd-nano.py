_base_ = "nano.py"

title = "Nano detectors on SSDD"
options = dict(imgsz=416, epochs=30)
