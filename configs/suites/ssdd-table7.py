# Table 7 and one hybrid, on schedules that two CPU cores can finish.
_base_ = "table7.py"

# The input has about half the side that the stock anchors suit, so they are halved too. The median training ship is
# 33 x 11 px here, and 28% of the ships would be too small to match any stock anchor of the RPN.
_rpn = {"model.rpn_head.anchor_generator.scales": [4]}
_retina = {"model.bbox_head.anchor_generator.octave_base_scale": 2}
# RetinaNet's and DCFL's stock towers start by shrinking their input about 80 times. One epoch is too short to recover.
_outputs = [
    dict(type="Normal", name="retina_cls", std=0.01, bias_prob=0.01),
    dict(type="Normal", name="retina_reg", std=0.01),
]
_towers = {"model.bbox_head.init_cfg": dict(type="Kaiming", layer="Conv2d", override=_outputs)}
# A run of one epoch has no later epoch in which the rate could drop.
_ramp = {"param_scheduler": [dict(type="msyolo.RampLR", by_epoch=False, warmup=0.09, hold=0.67, final=0.01)]}
# Under its own limit of 35, FCOSR's backbone blows up after so short a warm-up, while GroupNorm keeps the loss finite.
_clip = {"optim_wrapper.clip_grad.max_norm": 3}
# At batch 2, FCOSR's box layer takes steps so large and noisy that its boxes stay near square and learn no angle.
_slow_boxes = {"optim_wrapper.paramwise_cfg": dict(custom_keys={"conv_reg": dict(lr_mult=0.01)})}
_lr = "optim_wrapper.optimizer.lr"

title = "Oriented detectors on SSDD"
options = dict(imgsz=416, epochs=30)
rows = {
    "faster-rcnn-o-r50": dict(epochs=4, cfg_options=_rpn),
    "roi-transformer-r50": dict(epochs=4, cfg_options=_rpn),
    "oriented-reppoints-r50": dict(epochs=4),
    "msyolo11-n-rtmdet-r": dict(
        name="MS-YOLOv11 + RTMDet-R", config="hybrids/msyolo11-n-rtmdet-r_dior-r.py", added=True
    ),
    # As many epochs as fit in about 20 minutes on two AVX2 cores. At batch 2, an epoch is 464 steps.
    "sasm-r50": dict(epochs=1, cfg_options={**_ramp, _lr: 0.002}),  # at 0.008, it blows up as FCOSR does
    "gliding-vertex-r50": dict(epochs=1, cfg_options={**_ramp, **_rpn}),
    "kld-r50": dict(epochs=1, cfg_options={**_ramp, **_retina, **_towers}),
    "fcosr-r50": dict(epochs=1, batch=2, cfg_options={**_ramp, **_clip, **_slow_boxes, _lr: 0.0025}),
    "dcfl-r50": dict(epochs=1, cfg_options={**_ramp, **_towers}),
    "retinanet-o-r50": dict(epochs=1, cfg_options={**_ramp, **_retina, **_towers}),
    "oriented-rcnn-r50": dict(epochs=1, cfg_options={**_ramp, **_rpn}),
    # It starts from scratch, and the stock rate is for fine-tuning.
    "lsknet-s": dict(epochs=1, batch=2, cfg_options={**_ramp, **_rpn, _lr: 0.0004}),
    # As the hybrid, which also starts from scratch: the stock boxes start under 1 px, and the rate is for fine-tuning.
    "rtmdet-r-tiny": dict(epochs=4, cfg_options={"model.bbox_head.exp_on_reg": True, _lr: 0.001}),
    # The published results have no figures for these.
    "aopg-r50": None,
    "gghl-d53": None,
    "s2anet-r50": None,
    "r3det-r50": None,
}
