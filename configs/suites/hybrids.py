title = "The wavelet backbones and necks under MMRotate's heads"
reference = "msyolo11-n"
classes = dict(SH="ship", STO="storagetank", VE="vehicle")
rows = {
    "msyolo11-n": dict(name="MS-YOLOv11", config="msyolo/msyolo11-n_dior-r.py"),
    "msyolo11-n-faster-rcnn-o": dict(
        name="MS-YOLOv11 + Faster R-CNN-O", config="hybrids/msyolo11-n-faster-rcnn-o_dior-r.py", added=True
    ),
    "msyolo11-n-roi-transformer": dict(
        name="MS-YOLOv11 + RoI Transformer", config="hybrids/msyolo11-n-roi-transformer_dior-r.py", added=True
    ),
    "msyolo11-n-oriented-reppoints": dict(
        name="MS-YOLOv11 + Oriented RepPoints", config="hybrids/msyolo11-n-oriented-reppoints_dior-r.py", added=True
    ),
    "msyolo11-n-rtmdet-r": dict(
        name="MS-YOLOv11 + RTMDet-R", config="hybrids/msyolo11-n-rtmdet-r_dior-r.py", added=True
    ),
    "hwanet-n-obb": dict(name="HWANet-OBB", config="hwanet/hwanet-n-obb_dior-r.py", added=True),
    "hwanet-n-faster-rcnn-o": dict(
        name="HWANet + Faster R-CNN-O", config="hybrids/hwanet-n-faster-rcnn-o_dior-r.py", added=True
    ),
    "hwanet-n-roi-transformer": dict(
        name="HWANet + RoI Transformer", config="hybrids/hwanet-n-roi-transformer_dior-r.py", added=True
    ),
    "hwanet-n-oriented-reppoints": dict(
        name="HWANet + Oriented RepPoints", config="hybrids/hwanet-n-oriented-reppoints_dior-r.py", added=True
    ),
    "hwanet-n-rtmdet-r": dict(name="HWANet + RTMDet-R", config="hybrids/hwanet-n-rtmdet-r_dior-r.py", added=True),
}
