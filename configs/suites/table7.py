title = "Oriented detectors (MS-YOLOv11, Table 7)"
reference = "yolo11-n-obb"
classes = dict(SH="ship", STO="storagetank", VE="vehicle")
rows = {
    "faster-rcnn-o-r50": dict(name="Faster R-CNN-O R-50", config="baselines/faster-rcnn-o-r50_dior-r.py"),
    "sasm-r50": dict(name="SASM R-50", config="baselines/sasm-r50_dior-r.py"),
    "roi-transformer-r50": dict(name="RoI Transformer R-50", config="baselines/roi-transformer-r50_dior-r.py"),
    "gliding-vertex-r50": dict(name="Gliding Vertex R-50", config="baselines/gliding-vertex-r50_dior-r.py"),
    "kld-r50": dict(name="KLD R-50", config="baselines/kld-r50_dior-r.py"),
    "fcosr-r50": dict(name="FCOSR R-50", config="baselines/fcosr-r50_dior-r.py"),
    "oriented-reppoints-r50": dict(name="Oriented RepPoints R-50", config="baselines/oriented-reppoints-r50_dior-r.py"),
    "dcfl-r50": dict(name="DCFL R-50", config="baselines/dcfl-r50_dior-r.py"),
    # The paper's text names these two among its comparisons, though its table gives no figures for them.
    "aopg-r50": dict(name="AOPG R-50", config="baselines/aopg-r50_dior-r.py"),
    "gghl-d53": dict(name="GGHL Darknet-53", config="baselines/gghl-d53_dior-r.py"),
    "retinanet-o-r50": dict(name="RetinaNet-O R-50", config="baselines/retinanet-o-r50_dior-r.py", added=True),
    "oriented-rcnn-r50": dict(name="Oriented R-CNN R-50", config="baselines/oriented-rcnn-r50_dior-r.py", added=True),
    "s2anet-r50": dict(name="S2ANet R-50", config="baselines/s2anet-r50_dior-r.py", added=True),
    "r3det-r50": dict(name="R3Det R-50", config="baselines/r3det-r50_dior-r.py", added=True),
    "lsknet-s": dict(name="LSKNet-S", config="baselines/lsknet-s_dior-r.py", added=True),
    "rtmdet-r-tiny": dict(name="RTMDet-R tiny", config="baselines/rtmdet-r-tiny_dior-r.py", added=True),
    "yolov8-n-obb": dict(name="YOLOv8n-OBB", config="baselines/yolov8-n-obb_dior-r.py"),
    "yolo11-n-obb": dict(name="YOLO11n-OBB", config="baselines/yolo11-n-obb_dior-r.py"),
    "msyolo11-n": dict(name="MS-YOLOv11", config="msyolo/msyolo11-n_dior-r.py"),
    "hwanet-n-obb": dict(name="HWANet-OBB", config="hwanet/hwanet-n-obb_dior-r.py", added=True),
}
quoted = dict(
    source=(
        "MS-YOLOv11, Table 7: DIOR-R, in percent. Its rows are not like for like. The YOLO rows use a 60/20/20 split "
        "and Ultralytics' ProbIoU matching, while the R-50 rows are in the range published for the official split "
        "under polygon IoU. DCFL's 71.0 is the figure published for ReResNet-101. Starred rows are improved variants "
        "from other papers, and are not run here."
    ),
    table=[
        ["Method", "Backbone", "SH", "STO", "VE", "mAP"],
        ["Faster R-CNN-O", "R-50", "79.4", "67.6", "46.2", "62.0"],
        ["SASM", "R-50", "83.6", "63.9", "43.6", "62.2"],
        ["RoI Transformer", "R-50", "81.2", "62.5", "43.8", "64.8"],
        ["Gliding Vertex", "R-50", "81.0", "62.5", "43.2", "62.9"],
        ["KLD", "R-50", "80.9", "68.0", "47.8", "64.6"],
        ["FCOSR", "R-50", "81.0", "62.5", "43.1", "63.4"],
        ["Oriented RepPoints", "R-50", "85.1", "65.3", "48.0", "66.3"],
        ["LSKNet-S *", "LSK-S", "81.2", "70.9", "49.8", "71.6"],
        ["DCFL", "R-50", "-", "-", "50.9", "71.0"],
        ["YOLO V8obb *", "CSP", "-", "-", "-", "86.3"],
        ["YOLO V8obb", "CSP", "94.91", "81.95", "79.78", "84.96"],
        ["YOLO V11obb", "CSP", "96.29", "85.27", "78.50", "85.75"],
        ["MS-YOLOv11obb", "CSP", "95.03", "85.87", "81.13", "88.33"],
    ],
)
