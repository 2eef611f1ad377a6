"""The hook that describes a run's model, and saves it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from mmengine import hooks
from mmengine.dist import master_only
from mmengine.runner import IterBasedTrainLoop, Runner

from msyolo.checkpoint.building import config_info
from msyolo.checkpoint.file import LAST, POINTER, describe, plain, recorded
from msyolo.config.editing import nested
from msyolo.datasets.dataset import FolderDataset, leaves
from msyolo.errors import UserError
from msyolo.files import file_digest, replacing, short_digest
from msyolo.registry import HOOKS


@HOOKS.register_module()
class CheckpointHook(hooks.CheckpointHook):
    """mmengine's, for a work folder of any name."""

    def _save_checkpoint_with_step(self, *args: Any, **kwargs: Any) -> None:
        # Its last act is to write the pointer in the locale's encoding. `LastCheckpointHook` writes that too.
        with suppress(UnicodeEncodeError):
            super()._save_checkpoint_with_step(*args, **kwargs)


@HOOKS.register_module()
class LastCheckpointHook(hooks.Hook):
    """Replace WORK_DIR/last.pth atomically after every epoch, and make every checkpoint of the run plain data.

    It keeps the model's `ModelInfo` as `runner.model_info`, and refuses to resume a run on other data.
    """

    priority = "VERY_LOW"

    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}
        self._is_training = False

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._loaded = dict(checkpoint.get("meta", {}))
        runner.model_info = config_info(runner.cfg, recorded(self._loaded))

    def before_train(self, runner: Runner) -> None:
        dataset, self._is_training = runner.train_dataloader.dataset, True
        learned, fingerprints = zip(*map(_describe, leaves(dataset)), strict=True)
        self._data = hashlib.sha256("".join(fingerprints).encode()).hexdigest()
        if runner.iter and self._loaded.get("training_data", self._data) != self._data:
            raise UserError(
                "The resumed run was trained on other images or labels. Resume on the same data, or fine-tune its "
                "checkpoint with --weights in a new --work-dir."
            )
        trained_on = {digest for each in (recorded(self._loaded), *learned) for digest in each.get("trained_on", ())}
        known = {**learned[0], "classes": tuple(dataset.metainfo["classes"]), "trained_on": sorted(trained_on)}
        runner.model_info = config_info(runner.cfg, known)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        """To mmengine, a run by iterations is one epoch. It is saved after each pass over the data."""
        is_due = self.every_n_train_iters(runner, len(runner.train_dataloader)) or self.is_last_train_iter(runner)
        if is_due and isinstance(runner.train_loop, IterBasedTrainLoop):
            self._save(runner, by_epoch=False)

    def after_train_epoch(self, runner: Runner) -> None:
        if not isinstance(runner.train_loop, IterBasedTrainLoop):
            self._save(runner, by_epoch=True)

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        """Again, so that a resumed run knows this score, and whether it is the best."""
        if self._is_training:
            by_epoch = not isinstance(runner.train_loop, IterBasedTrainLoop)
            self._save(runner, by_epoch, {"epoch": runner.epoch, "iter": runner.iter})

    def after_train(self, runner: Runner) -> None:
        self._is_training = False

    @master_only
    def _save(self, runner: Runner, by_epoch: bool, meta: dict[str, int] | None = None) -> None:
        path = Path(runner.work_dir, LAST)
        weights = [each.flatten() for each in runner.model.state_dict().values() if each.is_floating_point()]
        if not torch.cat(weights).isfinite().all():
            when = f"epoch {runner.epoch + 1}" if by_epoch else f"iter {runner.iter + 1}"
            raise UserError(f"The weights are not finite after {when}. {path} is left as it was.")
        with replacing(path) as partial:
            runner.save_checkpoint(runner.work_dir, partial.name, meta=meta, by_epoch=by_epoch)
        with replacing(Path(runner.work_dir, POINTER)) as partial:
            partial.write_bytes(os.fsencode(path))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        # The scalars' history is made of objects that a safe load refuses. The log keeps it.
        info = {key: value for key, value in checkpoint["message_hub"]["runtime_info"].items() if key != "cfg"}
        checkpoint["message_hub"] = {"log_scalars": {}, "runtime_info": info, "resumed_keys": dict.fromkeys(info, True)}
        del checkpoint["meta"]["cfg"]
        checkpoint["meta"].update(describe(runner.cfg, runner.model_info), training_data=self._data)
        for state in nested(checkpoint.get("param_schedulers")):
            for key in [key for key in state if callable(state[key])]:  # a resumed scheduler has its own functions
                del state[key]
        checkpoint.update(plain(checkpoint))


def _describe(dataset: Any) -> tuple[dict[str, Any], str]:
    """The entries of `ModelInfo` that a dataset decides, and a fingerprint of its contents."""
    if isinstance(dataset, FolderDataset):
        return dataset.training_set.learned() | dataset.pixels, dataset.training_set.fingerprint()
    paths = (Path(dataset.get_data_info(index).get("img_path", "")) for index in range(len(dataset)))
    digests = sorted(short_digest(file_digest(path)) for path in paths if path.is_file())
    return {"trained_on": digests}, "".join(digests)
