title = "A convolution in place of HFDSA (HWANet, Table 4)"
reference = "hwanet-n"
rows = {
    "yolov8-n-siim": dict(name="YOLOv8n + SIIM", config="ablations/yolov8-n-siim_nwpu.py"),
    "yolov8-n-siim-conv": dict(name="YOLOv8n + SIIM, Conv for HFDSA", config="ablations/yolov8-n-siim-conv_nwpu.py"),
    "hwanet-n": dict(name="HWANet", config="hwanet/hwanet-n_nwpu.py"),
    "hwanet-n-conv": dict(name="HWANet, Conv for HFDSA", config="ablations/hwanet-n-conv_nwpu.py"),
}
quoted = dict(
    source="HWANet, the text on its Table 4: NWPU VHR-10, in percent.",
    table=[
        ["Variant", "mAP50"],
        ["SIIM", "92.7"],
        ["SIIM, Conv for HFDSA", "92.0"],
        ["LEM and SIIM", "93.1"],
        ["LEM and SIIM, Conv for HFDSA", "92.1"],
    ],
)
