"""Training: `msyolo.train`, and `tools/train.py`."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NoReturn

from mmengine.dist import is_main_process

from msyolo.checkpoint.file import LAST
from msyolo.config.data import innermost
from msyolo.config.editing import load_config, merge_options
from msyolo.datasets.selection import TrainingSet
from msyolo.errors import UserError
from msyolo.files import LOCK, locked
from msyolo.formats import Dataset

from .distributed import join
from .entry import entry_point
from .hooks.progress import announce
from .plan import plan_training
from .resuming import start_or_resume, stopped_run
from .runner import Runner, add_hooks

_SCENE_CACHE = "decoded-scenes.tmp"


@entry_point
def train(
    config: str | Path,
    data: str | Path | Dataset | None = None,
    imgsz: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    work_dir: str | Path | None = None,
    resume: bool = False,
    amp: bool | None = None,
    launcher: str = "none",
    cfg_options: dict[str, Any] | None = None,
    weights: str | Path | None = None,
    bands: Sequence[int] | None = None,
    tile: int | None = None,
    stretch: Sequence[str | float] | str | None = None,
    device: str | None = None,
    cuda_graphs: bool = False,
    crop: int | None = None,
) -> Path:
    """Train the model of `config`, and return the path of its checkpoint. The keywords are the tool's options."""
    cfg, options = load_config(config), cfg_options or {}
    if cuda_graphs:
        options = {"optim_wrapper.cuda_graphs": True, **options}
    merge_options(cfg, {key: options[key] for key in options.keys() & {"work_dir", "resume", "load_from"}})
    last = Path(work_dir or cfg.get("work_dir") or Path("work_dirs", Path(config).stem), LAST)
    resume = resume or cfg.get("resume", False)
    stopped = stopped_run(cfg, last) if resume else None
    plan = plan_training(
        cfg, data, imgsz, epochs, batch, seed, amp, options, weights, bands, tile, stopped, stretch, crop
    )
    if plan.images and not stopped:
        _check_hold_out(plan.images)
    cfg.update(launcher=launcher, work_dir=str(last.parent))
    add_hooks(cfg)
    cache = last.with_name(_SCENE_CACHE)
    if plan.images and not all(plan.images.tiling.is_whole(each.width, each.height) for each in plan.images.samples):
        innermost(cfg.train_dataloader).cache_dir = str(cache)
        plan.notes.append(f"Until training ends, {cache} holds the decoded scenes, at a byte a channel.")

    def refuse() -> NoReturn:
        raise UserError(f"Another run is training in {last.parent}. Choose a new --work-dir.")

    join(launcher, cfg)
    with locked(last.with_name(LOCK), refuse) if is_main_process() else nullcontext():
        plan.notes.append(start_or_resume(cfg, last, resume, stopped) or "")
        runner = Runner.from_plan(plan)
        for note in filter(None, plan.notes):
            announce(runner.logger, note)
        try:
            runner.train()
        finally:
            shutil.rmtree(cache, ignore_errors=True)
    announce(runner.logger, f"Saved {last}")
    return last


def _check_hold_out(images: TrainingSet) -> None:
    """Hours of training must not end in a model that cannot be scored, unless the user has chosen so."""
    dataset = images.dataset
    if (
        dataset.held_out
        and images.split != "all"
        and not any(len(each.labels) for each in dataset.splits[dataset.held_out])
    ):
        raise UserError(
            f"{dataset.root} has no split of its own, and holding out every fifth of its {len(dataset.samples)} images "
            "leaves no object to score. Nor are they large scenes whose objects can be parted by area. Add images, or "
            "put some in train/ and others in test/. To train on all of them "
            "with no score, add --cfg-options train_dataloader.dataset.split=all."
        )
