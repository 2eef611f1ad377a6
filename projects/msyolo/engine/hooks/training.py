"""Hooks that keep a training run correct and resumable."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, Runner

from msyolo.checkpoint.file import LAST, POINTER, describe, plain
from msyolo.config.editing import check_num_classes
from msyolo.datasets import FolderDataset
from msyolo.errors import UserError
from msyolo.files import replacing
from msyolo.registry import HOOKS

from .progress import announce


@HOOKS.register_module()
class LastCheckpointHook(Hook):
    """Replace WORK_DIR/last.pth atomically after every epoch, and make every checkpoint of the run plain data."""

    priority = "VERY_LOW"

    @master_only
    def after_train_epoch(self, runner: Runner) -> None:
        path = Path(runner.work_dir, LAST)
        if not all(tensor.isfinite().all() for tensor in runner.model.state_dict().values()):
            raise UserError(f"The weights are not finite after epoch {runner.epoch + 1}. {path} is left as it was.")
        with replacing(path) as partial:
            runner.save_checkpoint(runner.work_dir, partial.name)
        with replacing(Path(runner.work_dir, POINTER)) as partial:
            partial.write_text(str(path))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        # The scalars' history is made of objects that a safe load refuses. The log keeps it.
        info = {key: value for key, value in checkpoint["message_hub"]["runtime_info"].items() if key != "cfg"}
        checkpoint["message_hub"] = {"log_scalars": {}, "runtime_info": info, "resumed_keys": dict.fromkeys(info, True)}
        del checkpoint["meta"]["cfg"]
        checkpoint["meta"].update(describe(runner.cfg, runner.train_dataloader.dataset.metainfo))
        checkpoint.update(plain(checkpoint))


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
                "The last checkpoint is left as it was. To go on at a lower rate, start a new run with load_from set "
                "to it. The batch held:\n  " + "\n  ".join(dict.fromkeys(paths))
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
        for each in _folder_datasets(dataset):
            # A wrapper may repeat an image within an epoch, and the repeats must not look the same.
            each.start_epoch(runner.seed if each is dataset else -1, runner.epoch, mosaic=runner.epoch < first_plain)


def _folder_datasets(dataset: Any) -> Iterator[FolderDataset]:
    """The datasets of ours in `dataset`, through wrappers such as `RepeatDataset` and `ConcatDataset`."""
    if isinstance(dataset, FolderDataset):
        yield dataset
    for inner in [dataset.dataset] if hasattr(dataset, "dataset") else getattr(dataset, "datasets", []):
        yield from _folder_datasets(inner)
