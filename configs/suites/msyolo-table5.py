title = "Wavelet bases (MS-YOLOv11, Table 5)"
reference = "msyolo11-n"
scores = ["mAP50", "mAP50_95", "mAP50_small"]
rows = {
    "msyolo11-n": dict(name="Haar", config="msyolo/msyolo11-n_dior-r.py"),
    "msyolo11-n-db4": dict(name="Db4", config="ablations/msyolo11-n-db4_dior-r.py"),
    "msyolo11-n-db8": dict(name="Db8", config="ablations/msyolo11-n-db8_dior-r.py"),
    "msyolo11-n-sym4": dict(name="Sym4", config="ablations/msyolo11-n-sym4_dior-r.py"),
    "msyolo11-n-sym8": dict(name="Sym8", config="ablations/msyolo11-n-sym8_dior-r.py"),
    "msyolo11-n-bior13": dict(name="Bior1.3", config="ablations/msyolo11-n-bior13_dior-r.py"),
    "msyolo11-n-bior24": dict(name="Bior2.4", config="ablations/msyolo11-n-bior24_dior-r.py"),
}
quoted = dict(
    source="MS-YOLOv11, Table 5: DIOR-R on a 60/20/20 split, in percent, matched by ProbIoU; FPS on an A100.",
    table=[
        ["Wavelet base", "mAP50", "mAP50-95", "mAP (small)", "FPS", "Params (M)"],
        ["Haar", "88.33", "70.90", "84.21", "447.8", "2.87"],
        ["Db4", "88.15", "70.75", "83.95", "421.5", "2.87"],
        ["Db8", "88.41", "70.88", "84.10", "415.2", "2.87"],
        ["Sym4", "88.28", "70.80", "83.87", "423.1", "2.87"],
        ["Sym8", "88.50", "71.02", "84.35", "412.7", "2.87"],
        ["Bior1.3", "87.95", "70.45", "83.70", "440.1", "2.87"],
        ["Bior2.4", "88.45", "70.95", "84.28", "418.3", "2.87"],
    ],
)
