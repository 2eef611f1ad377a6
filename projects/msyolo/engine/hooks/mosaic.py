"""The hook that steers augmentation from epoch to epoch."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from msyolo.datasets.dataset import FolderDataset, leaves
from msyolo.registry import HOOKS

from .progress import announce


@HOOKS.register_module()
class MosaicSwitchHook(Hook):
    """Turn mosaic off for the last `share` of the epochs, and seed each epoch's augmentation.

    Both follow from the epoch's number alone, so a resumed run sees the same batches as an unbroken one. In a run
    by iterations, the share is of those, and no epoch is seeded.
    """

    def __init__(self, share: float) -> None:
        self.share = share

    def before_train_epoch(self, runner: Runner) -> None:
        if not isinstance(runner.train_loop, IterBasedTrainLoop):
            self._switch(runner, "epoch", runner.epoch, runner.max_epochs, runner.seed)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if isinstance(runner.train_loop, IterBasedTrainLoop) and not self.is_last_train_iter(runner):
            self._switch(runner, "iter", runner.iter + 1, runner.max_iters, seed=-1)

    def _switch(self, runner: Runner, unit: str, done: int, total: int, seed: int) -> None:
        first_plain = total - round(self.share * total)
        if done == first_plain:
            announce(runner.logger, f"Mosaic is off from {unit} {first_plain + 1}.")
        dataset = runner.train_dataloader.dataset
        for each in (each for each in leaves(dataset) if isinstance(each, FolderDataset)):
            # A wrapper may repeat an image within an epoch, and the repeats must not look the same.
            each.start_epoch(seed if each is dataset else -1, runner.epoch, mosaic=done < first_plain)
