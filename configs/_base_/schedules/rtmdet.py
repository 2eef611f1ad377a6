# AdamW for 36 epochs, with averaged weights.
_base_ = "mmrotate::rotated_rtmdet/_base_/schedule_3x.py"
_base_.pop("val_cfg")  # the dataset's config sets these two
_base_.pop("test_cfg")

optim_wrapper = dict(type="msyolo.AutoAmpOptimWrapper", clip_grad=dict(max_norm=35))
# Shares of the run, because MMRotate's 1,000 steps of warm-up would outlast one on a small dataset.
param_scheduler = [dict(type="msyolo.RampLR", by_epoch=False, warmup=0.04, hold=0.5, final=0.05)]
custom_hooks = [dict(type="EMAHook", ema_type="msyolo.FusedEMA", momentum=0.0002, update_buffers=True)]
# The tools keep this hook when an inheriting config lists only others.
recipe_as_written = dict(custom_hooks=custom_hooks)
