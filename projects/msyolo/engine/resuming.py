"""Deciding whether a training starts anew, or continues the run in its work folder."""

from pathlib import Path
from typing import Any

from mmengine import Config

from msyolo.checkpoint.file import LAST, POINTER, plain, read_checkpoint
from msyolo.config.editing import nested
from msyolo.errors import UserError

# What a resumed run must share with the run that it continues.
_RUN_SETTINGS = ("model", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks", "randomness")


def start_or_resume(cfg: Config, last: Path, resume: bool) -> str | None:
    """Set `cfg` to resume from `last` or to start, and say which if it is news. No other run is ever overwritten."""
    if cfg.get("resume") and cfg.get("load_from") and not last.exists():  # OpenMMLab's way to name the checkpoint
        return f"Resuming from {cfg.load_from}."
    resume = resume or cfg.get("resume", False)
    if not resume and (last.exists() or last.with_name(POINTER).exists()):
        raise UserError(f"{last.parent} holds another run. Continue it with --resume, or choose a new --work-dir.")
    cfg.resume = resume and last.exists()
    if not cfg.resume:
        if last.with_name(POINTER).exists():
            raise UserError(f"{last.parent} holds a run with no {LAST} to resume. Choose a new --work-dir.")
        return f"There is no {last} to resume, so training starts from the beginning." if resume else None
    meta = read_checkpoint(last)["meta"]
    before, now = (_run_settings(settings) for settings in (meta.get("settings", {}), plain(cfg.to_dict())))
    if changed := [key for key in now if before[key] != now[key]]:
        raise UserError(
            f"{last} was trained with another {', '.join(changed)}. "
            "Resume with the arguments that the run began with, or choose a new --work-dir."
        )
    cfg.started_from = meta["settings"].get("started_from", meta["settings"].get("load_from"))
    cfg.load_from = str(last)
    return f"Resuming after epoch {meta['epoch']}."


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
