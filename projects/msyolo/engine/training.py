"""Training, from the arguments of `tools/train.py`."""

import shutil
from pathlib import Path
from typing import Any

from mmengine import Config

from msyolo.errors import UserError
from msyolo.formats import Dataset, quick_check, read_dataset

from .checkpoint import LAST, POINTER, plain, read_checkpoint
from .data import DATASET, cap_workers, drop_validation, innermost, point_at
from .editing import input_size, load_config, merge_options, nested, set_epochs, set_input_size
from .progress import announce
from .recipes import apply_recipe
from .runner import Runner, add_hooks
from .tiling import tile_for_testing, tile_for_training

# What a resumed run must share with the run that it continues.
_RUN_SETTINGS = ("model", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks", "randomness")
_RECIPE_OPTIONS = ("recipe", "train_cfg.max_epochs")
_SCENE_CACHE = "decoded-scenes.tmp"


def train(
    config: str | Path,
    data: str | Path | None = None,
    imgsz: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    work_dir: str | Path | None = None,
    resume: bool = False,
    amp: bool | None = None,
    launcher: str = "none",
    cfg_options: dict[str, Any] | None = None,
) -> Path:
    """Train the model of `config`, and return the path of its checkpoint."""
    cfg, notes = configure(config, data, imgsz, epochs, batch, seed, amp, cfg_options)
    cfg.launcher = launcher
    cfg.work_dir = str(work_dir or cfg.get("work_dir") or Path("work_dirs", Path(config).stem))
    add_hooks(cfg)
    last = Path(cfg.work_dir, LAST)
    notes.append(_start_or_resume(cfg, last, resume) or "")
    dataset, cache = innermost(cfg.train_dataloader), last.with_name(_SCENE_CACHE)
    if dataset.get("tile"):
        dataset.cache_dir = str(cache)
        notes.append(f"Until training ends, {cache} holds the decoded scenes, at 3 bytes a pixel.")
    runner = Runner.from_cfg(cfg)
    for note in filter(None, notes):
        announce(runner.logger, note)
    try:
        runner.train()
    finally:
        shutil.rmtree(cache, ignore_errors=True)
    announce(runner.logger, f"Saved {last}")
    return last


def configure(
    config: str | Path,
    data: str | Path | None = None,
    imgsz: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    amp: bool | None = None,
    cfg_options: dict[str, Any] | None = None,
) -> tuple[Config, list[str]]:
    """The config that `train` runs for these arguments, and what to tell the user about it. Nothing is written."""
    cfg = load_config(config)
    if missing := [key for key in ("train_dataloader", "train_cfg", "optim_wrapper") if not cfg.get(key)]:
        raise UserError(f"The config {config} has no {', '.join(missing)}. Inherit them, as the shipped configs do.")
    options = dict(cfg_options or {})
    # Options that choose the recipe come before it, and all others after, so that they can adjust it.
    merge_options(cfg, {key: options.pop(key) for key in list(options) if key.startswith(_RECIPE_OPTIONS)})
    if epochs is not None:
        set_epochs(cfg, epochs)
    recipe = apply_recipe(cfg)
    folder = None if data is None else read_dataset(data)
    if folder is not None:
        point_at(cfg, folder)
    if imgsz is not None:
        set_input_size(cfg, imgsz)
    if batch is not None:
        cfg.train_dataloader.batch_size = batch
    if seed is not None:
        cfg.randomness = {**cfg.get("randomness", {}), "seed": seed}
    if amp is not None:
        cfg.optim_wrapper.pop("loss_scale", None)
        cfg.optim_wrapper.update(type="msyolo.AutoAmpOptimWrapper", dtype=None if amp else "float32")
    cap_workers(cfg)
    merge_options(cfg, options)
    return cfg, [*filter(None, [recipe]), *_check_data(cfg, folder)]


def _check_data(cfg: Config, folder: Dataset | None) -> list[str]:
    """Find what is wrong with the data before anything is written, and describe it."""
    dataset = innermost(cfg.train_dataloader)
    if dataset.type != DATASET:
        return []
    if folder is None:
        if not Path(dataset.data_root).expanduser().exists():
            raise UserError(f"The config's dataset folder {dataset.data_root} does not exist. Give --data PATH.")
        folder = read_dataset(dataset.data_root, dataset.get("metainfo", {}).get("classes"))
    validation = innermost(cfg.val_dataloader) if cfg.get("val_dataloader") else {}
    samples = folder.split(dataset.get("split", "train"))
    images = f"{len(samples)}" if dataset.get("indices") is None else f"some of {len(samples)}"
    notes = [f"Data: {folder.root} ({folder.format}); training images: {images}; classes: {len(folder.classes)}."]
    learned, on_scale = tile_for_training(dataset, folder, input_size({"test_dataloader": cfg.train_dataloader}))
    if validation.get("data_root") == dataset.data_root and validation.get("split"):
        if validation["split"] == "val" and not folder.splits["val"]:
            drop_validation(cfg)
        else:
            on_scale += tile_for_testing(validation, folder, input_size(cfg), learned)
    return list(dict.fromkeys([*notes, *on_scale, *folder.notes, *quick_check(folder)]))


def _start_or_resume(cfg: Config, last: Path, resume: bool) -> str | None:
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
