"""Hooks that keep a training run correct and resumable."""

from pathlib import Path
from typing import Any

import torch
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from msyolo.errors import UserError
from msyolo.registry import HOOKS

from .checkpoint import LAST, describe, write_checkpoint
from .progress import CURVES, announce


@HOOKS.register_module()
class LastCheckpointHook(Hook):
    """Replace WORK_DIR/last.pth after every epoch, atomically and as plain data."""

    priority = "VERY_LOW"

    @master_only
    def after_train_epoch(self, runner: Runner) -> None:
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        path = Path(runner.work_dir, LAST)
        if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
            raise UserError(f"The weights are not finite after epoch {runner.epoch + 1}. {path} is left as it was.")
        checkpoint = {
            "meta": {
                **describe(runner.cfg, runner.train_dataloader.dataset.metainfo["classes"]),
                "epoch": runner.epoch + 1,
                "iter": runner.iter,
                "seed": runner.seed,
            },
            "state_dict": model.state_dict(),
            "optimizer": runner.optim_wrapper.state_dict(),
            "message_hub": {
                "log_scalars": {},
                "runtime_info": {CURVES: runner.message_hub.get_info(CURVES, [])},
                "resumed_keys": {CURVES: True},
            },
        }
        if runner.param_schedulers is not None:
            checkpoint["param_schedulers"] = [scheduler.state_dict() for scheduler in runner.param_schedulers]
        runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        write_checkpoint(checkpoint, path)
        # mmengine's own resume looks here.
        Path(runner.work_dir, "last_checkpoint").write_text(str(path))


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stop at the first loss that is not finite, and name the batch's images."""

    priority = "HIGH"

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not torch.isfinite(outputs["loss"]).all():
            paths = (path for each in data_batch["data_samples"] for path in each.get("mosaic_paths", [each.img_path]))
            raise UserError(
                f"The loss is {float(outputs['loss'].detach())} in epoch {runner.epoch + 1}, step {batch_idx + 1}. "
                "The last checkpoint is left as it was. Try a lower rate, or check these images:\n  "
                + "\n  ".join(dict.fromkeys(paths))
            )


@HOOKS.register_module()
class MosaicSwitchHook(Hook):
    """Turn mosaic off for the last `share` of the epochs, and seed each epoch's augmentation.

    Both follow from the epoch's number alone, so a resumed run sees the same batches as an unbroken one.
    """

    def __init__(self, share: float) -> None:
        self.share = share

    def before_train_epoch(self, runner: Runner) -> None:
        first_plain = runner.max_epochs - round(self.share * runner.max_epochs)
        if runner.epoch == first_plain:
            announce(runner.logger, f"Mosaic is off from epoch {first_plain + 1}.")
        dataset = runner.train_dataloader.dataset
        if hasattr(dataset, "start_epoch"):
            dataset.start_epoch(runner.seed, runner.epoch, mosaic=runner.epoch < first_plain)
