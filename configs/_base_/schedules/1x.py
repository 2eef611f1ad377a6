# SGD for 12 epochs, for backbones that start from ImageNet weights.
_base_ = "mmrotate::_base_/schedules/schedule_1x.py"
_base_.pop("val_cfg")  # the dataset's config sets these two
_base_.pop("test_cfg")

optim_wrapper = dict(type="msyolo.AutoAmpOptimWrapper")
