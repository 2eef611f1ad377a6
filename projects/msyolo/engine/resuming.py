"""Deciding whether a training starts anew, or continues the run in its work folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from msyolo.checkpoint.file import LAST, POINTER, fetched, plain, read_checkpoint
from msyolo.config.data import DATASET
from msyolo.config.editing import nested
from msyolo.errors import UserError

# What a resumed run must share with the run that it continues.
_RUN_SETTINGS = ("model", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks", "randomness")


def stopped_run(cfg: Config, last: Path) -> dict[str, Any] | None:
    """The `meta` of the checkpoint to resume, if there is one: `last`, or else as OpenMMLab names it."""
    path = last if last.exists() else cfg.get("load_from") if cfg.get("resume") else None
    if not path:
        return None
    meta = read_checkpoint(fetched(path))["meta"]
    if meta.get("msyolo_format") == 1:  # such a run kept copies of test images, and cut every image or none
        for dataset in _datasets(meta.get("settings", {})):
            dataset.update(keep_copies=True, tile=dataset.get("tile", 0))
    return meta


def keep_images(cfg: Config, stopped: Mapping[str, Any]) -> None:
    """Have `cfg` choose and cut its images as the `stopped` run did."""
    for dataset, before in zip(_datasets(cfg), _datasets(stopped.get("settings", {})), strict=False):
        dataset.update({key: before[key] for key in ("keep_copies", "tile") if key in before and key not in dataset})


def _datasets(settings: Mapping[str, Any]) -> list[Any]:
    return [node for node in nested(settings.get("train_dataloader")) if node.get("type") == DATASET]


def start_or_resume(cfg: Config, last: Path, resume: bool, stopped: Mapping[str, Any] | None) -> str | None:
    """Set `cfg` to resume the `stopped` run or to start, and say which if it is news. No other run is overwritten."""
    cfg.resume = stopped is not None
    if stopped is None:
        if resume and last.with_name(POINTER).exists():
            raise UserError(f"{last.parent} holds a run with no {LAST} to resume. Choose a new --work-dir.")
        if last.exists() or last.with_name(POINTER).exists():
            raise UserError(f"{last.parent} holds another run. Continue it with --resume, or choose a new --work-dir.")
        return f"There is no {last} to resume, so training starts from the beginning." if resume else None
    settings = stopped.get("settings", {})
    cfg.started_from = settings.get("started_from", settings.get("load_from"))
    if not last.exists():
        return f"Resuming from {cfg.load_from}."
    before, now = _run_settings(settings), _run_settings(plain(cfg.to_dict()))
    if changed := [key for key in now if before[key] != now[key]]:
        raise UserError(
            f"{last} was trained with another {', '.join(changed)}. "
            "Resume with the arguments that the run began with, or choose a new --work-dir."
        )
    cfg.load_from = str(last)
    unit = "epoch" if "max_epochs" in cfg.train_cfg else "iter"
    return f"Resuming after {unit} {stopped[unit]}."


def _run_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape a run. The data may move, and the machine may change."""
    loader = settings.get("train_dataloader", {})
    return {
        **{key: settings.get(key) for key in _RUN_SETTINGS},
        "batch size": loader.get("batch_size"),
        "dataset or input size": [
            {key: value for key, value in node.items() if key not in ("data_root", "cache_dir", "dataset")}
            for node in nested(loader.get("dataset"))
        ],
    }
