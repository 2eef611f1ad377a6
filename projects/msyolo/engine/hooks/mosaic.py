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

    Args:
        share: Of the run.
        stop_flips: Whether flips end with mosaic. Labels often lie a fraction of a pixel to one side of their
            objects, as when they count pixel centres. A flip mirrors that offset, so a model learns it only without.
    """

    def __init__(self, share: float, stop_flips: bool = False) -> None:
        self.share, self.stop_flips = share, stop_flips

    def before_train_epoch(self, runner: Runner) -> None:
        if not isinstance(runner.train_loop, IterBasedTrainLoop):
            self._switch(runner, "epoch", runner.epoch, runner.max_epochs, runner.seed)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if isinstance(runner.train_loop, IterBasedTrainLoop) and not self.is_last_train_iter(runner):
            self._switch(runner, "iter", runner.iter + 1, runner.max_iters, seed=-1)

    def _switch(self, runner: Runner, unit: str, done: int, total: int, seed: int) -> None:
        first_plain = total - round(self.share * total)
        if done == first_plain:
            ended = "Mosaic and flips are" if self.stop_flips else "Mosaic is"
            announce(runner.logger, f"{ended} off from {unit} {first_plain + 1}.")
        dataset, mosaic = runner.train_dataloader.dataset, done < first_plain
        for each in (each for each in leaves(dataset) if isinstance(each, FolderDataset)):
            # A wrapper may repeat an image within an epoch, and the repeats must not look the same.
            each.start_epoch(seed if each is dataset else -1, runner.epoch, mosaic, mosaic or not self.stop_flips)
