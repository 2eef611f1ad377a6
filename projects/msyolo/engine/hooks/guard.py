"""The hook that stops a run before it goes wrong."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, Runner

from msyolo.config.editing import check_num_classes
from msyolo.errors import UserError
from msyolo.registry import HOOKS


@HOOKS.register_module()
class GuardHook(Hook):
    """Stop before the first step if the run does not fit the data, and at the first loss that is not finite."""

    priority = "HIGH"

    def before_train(self, runner: Runner) -> None:
        check_num_classes(runner.cfg, runner.train_dataloader.dataset.metainfo["classes"])
        steps = len(runner.train_dataloader)
        if isinstance(runner.train_loop, EpochBasedTrainLoop) and runner.iter != runner.epoch * steps:
            raise UserError(
                f"An epoch of the resumed run had {runner.iter // runner.epoch} steps, and now has {steps}, so its "
                "schedule no longer fits. Resume on the same data, or choose a new --work-dir."
            )

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not torch.isfinite(outputs["loss"]).all():
            paths = (path for each in data_batch["data_samples"] for path in each.get("mosaic_paths", [each.img_path]))
            raise UserError(
                f"The loss is {float(outputs['loss'].detach())} in epoch {runner.epoch + 1}, step {batch_idx + 1}. "
                "The last checkpoint is left as it was. To go on at a lower rate, start a new run with --weights set "
                "to it. The batch held:\n  " + "\n  ".join(dict.fromkeys(paths))
            )
