"""The hook that reads a run's losses, and stops the run before it goes wrong."""

import math
from typing import Any

import torch
from mmengine import hooks
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import Tensor

from msyolo.config.editing import check_num_classes
from msyolo.errors import UserError
from msyolo.models.batches import image_paths
from msyolo.registry import HOOKS

_MAX_UNREAD = 50


@HOOKS.register_module()
class RuntimeInfoHook(hooks.RuntimeInfoHook):
    """mmengine's, which reads each loss at every step and so waits for the device. This leaves them to `GuardHook`."""

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        pass


@HOOKS.register_module()
class GuardHook(hooks.Hook):
    """Stop before the first step if the run does not fit the data, and for the first loss that is not finite.

    Reading a loss waits for the device. So off a CPU they are read, and logged, only when the log has a line due, an
    epoch ends or a checkpoint is about to be saved.
    """

    priority = "HIGH"

    def __init__(self) -> None:
        self._unread: list[tuple[dict[str, Tensor], int, list[str]]] = []

    def before_train(self, runner: Runner) -> None:
        check_num_classes(runner.cfg, runner.train_dataloader.dataset.metainfo["classes"])
        steps = len(runner.train_dataloader)
        if isinstance(runner.train_loop, EpochBasedTrainLoop) and runner.iter != runner.epoch * steps:
            raise UserError(
                f"An epoch of the resumed run had {runner.iter // runner.epoch} steps, and now has {steps}, so its "
                "schedule no longer fits. Resume on the same data, or choose a new --work-dir."
            )

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        values = {name: value.detach() for name, value in outputs.items()}
        if (norm := getattr(runner.optim_wrapper, "grad_norm", None)) is not None:
            values["grad_norm"] = norm
        self._unread.append((values, batch_idx, data_batch.get("paths") or image_paths(data_batch["data_samples"])))
        intervals = (hook.interval for hook in runner.hooks if isinstance(hook, hooks.LoggerHook))
        is_due = any((batch_idx + 1) % every == 0 for every in (*intervals, _MAX_UNREAD, len(runner.train_dataloader)))
        if is_due or values["loss"].is_cpu:
            self._read(runner)

    def before_val(self, runner: Runner) -> None:
        self._read(runner)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._read(runner)

    def after_train_epoch(self, runner: Runner) -> None:
        self._read(runner)

    def _read(self, runner: Runner) -> None:
        unread, self._unread = self._unread, []
        tensors = [value.float().reshape(()) for values, *_ in unread for value in values.values()]
        numbers = iter(torch.stack(tensors).tolist() if tensors else ())
        for values, step, paths in unread:
            scalars = {f"train/{name}": next(numbers) for name in values}
            if not math.isfinite(scalars["train/loss"]):
                raise UserError(
                    f"The loss is {scalars['train/loss']} in epoch {runner.epoch + 1}, step {step + 1}. "
                    "The last checkpoint is left as it was. To go on at a lower rate, start a new run with --weights "
                    "set to it. The batch held:\n  " + "\n  ".join(dict.fromkeys(paths))
                )
            runner.message_hub.update_scalars(scalars)
