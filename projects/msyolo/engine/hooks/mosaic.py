"""The hook that steers augmentation from epoch to epoch."""

from mmengine.hooks import Hook
from mmengine.runner import Runner

from msyolo.datasets.dataset import FolderDataset, leaves
from msyolo.registry import HOOKS

from .progress import announce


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
        for each in (each for each in leaves(dataset) if isinstance(each, FolderDataset)):
            # A wrapper may repeat an image within an epoch, and the repeats must not look the same.
            each.start_epoch(runner.seed if each is dataset else -1, runner.epoch, mosaic=runner.epoch < first_plain)
