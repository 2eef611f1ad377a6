title = "MS-YOLO+ in minutes, on crops of SSDD"
options = dict(imgsz=416, epochs=16, crop=192)
rows = {
    "msyolo-plus-n": dict(name="MS-YOLO+", config="msyolo/msyolo-plus-n_dior-r.py"),
    "msyolo-plus-n-scratch": dict(
        name="MS-YOLO+ from scratch",
        config="msyolo/msyolo-plus-n_dior-r.py",
        cfg_options={"model.backbone.init_cfg": None, "optim_wrapper.paramwise_cfg": None},
    ),
}
