# Each row adds to the one before. The sizes suit HIT-UAV.
_plus, _mobile = "msyolo/msyolo-plus-n_dior-r.py", "backbones/mobilenetv4-yolo11-n-obb_dior-r.py"
_gentle = {"optim_wrapper.paramwise_cfg": dict(custom_keys=dict(backbone=dict(lr_mult=0.1)))}

title = "What MS-YOLO+ keeps"
split = "val"
scores = ["mAP50", "mAP50_95", "mAP50_small"]
options = dict(imgsz=640, epochs=20, crop=256, cfg_options={"model.test_cfg.vote": False})
rows = {
    "yolo11-n-obb": dict(name="YOLO11n-OBB", config="baselines/yolo11-n-obb_dior-r.py"),
    "pretrained": dict(name="A pretrained MobileNetV4", config=_mobile),
    "gentle": dict(name="The backbone at a tenth of the rate", config=_mobile, cfg_options=_gentle),
    "plus": dict(name="MobileNetV3 to stride 16, and the wavelet neck", config=_plus),
    "vote": dict(name="Box voting", config=_plus, cfg_options={"model.test_cfg.vote": True}),
}
