# One of `recipes`, or "auto": from trained weights "finetune" or "transfer", and else "short" below 100 epochs.
# tools/train.py applies the choice.
recipe = "auto"

# Warm-up and the end of mosaic are shares of the run, so they follow max_epochs.
recipes = dict(
    paper=dict(
        optim_wrapper=dict(
            type="msyolo.AutoAmpOptimWrapper",
            optimizer=dict(type="SGD", lr=0.01, momentum=0.937, nesterov=True, weight_decay=0.0005),
            paramwise_cfg=dict(bias_decay_mult=0, norm_decay_mult=0),
            clip_grad=dict(max_norm=10),
        ),
        param_scheduler=[dict(type="msyolo.RampLR", by_epoch=False, warmup=3 / 300, final=0.01)],
        custom_hooks=[
            dict(type="EMAHook", ema_type="msyolo.FusedEMA", momentum=0.0001, gamma=2000, update_buffers=True),
            dict(type="msyolo.MosaicSwitchHook", share=10 / 300),
        ],
    ),
    short=dict(
        optim_wrapper=dict(
            type="msyolo.AutoAmpOptimWrapper",
            optimizer=dict(type="msyolo.Muon", lr=0.02, adam_ratio=0.4, momentum=0.9, weight_decay=0.05),
            clip_grad=dict(max_norm=10),
        ),
        param_scheduler=[dict(type="msyolo.RampLR", by_epoch=False, warmup=0.04, hold=0.3, final=0.01)],
        custom_hooks=[
            dict(type="EMAHook", ema_type="msyolo.FusedEMA", momentum=0.02, gamma=200, update_buffers=True),
            dict(type="msyolo.MosaicSwitchHook", share=0.15, stop_flips=True),
        ],
        # For each kind of step in the training pipeline: arguments that it gets, unless it has its own.
        augmentation=dict(MosaicAffine=dict(focus=0.75, transpose=0.5)),
        prediction=dict(vote=True),  # the same for model.test_cfg
    ),
)
# The warm-up lasts at least 100 steps, so a short run on a few images stays near the weights that it starts from.
recipes["finetune"] = {
    **recipes["short"],
    "optim_wrapper": {
        **recipes["short"]["optim_wrapper"],
        "optimizer": {**recipes["short"]["optim_wrapper"]["optimizer"], "lr": 0.01},
    },
    "param_scheduler": [{**recipes["short"]["param_scheduler"][0], "min_warmup": 100}],
}
# New classes need the whole rate.
recipes["transfer"] = recipes["short"]

# A plain Runner uses these three. The tools replace each one that an inheriting config has left as written.
optim_wrapper = recipes["paper"]["optim_wrapper"]
param_scheduler = recipes["paper"]["param_scheduler"]
custom_hooks = recipes["paper"]["custom_hooks"]
recipe_as_written = recipes["paper"]

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=300, val_interval=10)
