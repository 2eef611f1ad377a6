"""Training, from the arguments of `tools/train.py`."""

import shutil
from pathlib import Path
from typing import Any

from mmengine import Config

from msyolo.checkpoint.file import LAST
from msyolo.config.data import DATASET, innermost, point_at
from msyolo.config.editing import (
    cap_workers,
    drop_validation,
    input_size,
    load_config,
    merge_options,
    output_size,
    set_epochs,
    set_input_size,
)
from msyolo.config.recipes import apply_recipe
from msyolo.engine.hooks.progress import announce
from msyolo.errors import UserError
from msyolo.formats import Dataset, quick_check, read_dataset

from .resuming import start_or_resume
from .runner import Runner, add_hooks
from .tiling import tile_for_testing, tile_for_training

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
    notes.append(start_or_resume(cfg, last, resume) or "")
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
    learned, on_scale = tile_for_training(dataset, folder, output_size(cfg.train_dataloader))
    if validation.get("data_root") == dataset.data_root and validation.get("split"):
        if validation["split"] == "val" and not folder.splits["val"]:
            drop_validation(cfg)
        else:
            on_scale += tile_for_testing(validation, folder, input_size(cfg), learned)
    return list(dict.fromkeys([*notes, *on_scale, *folder.notes, *quick_check(folder)]))
