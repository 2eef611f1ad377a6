"""Testing, from the arguments of `tools/test.py`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process

from msyolo.checkpoint.file import check_fit, read_checkpoint
from msyolo.checkpoint.matching import check_switches
from msyolo.config.data import DATASET, METRIC, innermost, point_scoring_at, test_loader
from msyolo.config.editing import (
    cap_workers,
    drop_validation,
    input_size,
    kind,
    load_config,
    merge_options,
    nested,
    set_input_size,
)
from msyolo.engine.hooks.progress import announce
from msyolo.errors import UserError
from msyolo.evaluation.report import METRICS, PREDICTIONS, SUBMISSION
from msyolo.evaluation.results import split_notes
from msyolo.formats import Dataset, read_dataset
from msyolo.tiling.tileset import scored_samples
from msyolo.weights import SHIPPED, locate

from .runner import Runner, add_hooks
from .tiling import tile_for_testing


def test(
    config: str | Path,
    checkpoint: str | Path,
    data: str | Path | None = None,
    imgsz: int | None = None,
    split: str | None = None,
    work_dir: str | Path | None = None,
    show_dir: str | Path | None = None,
    launcher: str = "none",
    cfg_options: dict[str, Any] | None = None,
) -> dict[str, Any] | None:
    """Score `checkpoint`, write the result files, and return the scores.

    The result is None in all but the main process, and for a split with no labels, which gets a zip to submit instead.
    """
    cfg = load_config(config)
    stored = read_checkpoint(checkpoint)
    settings, learned = (stored["meta"].get(key) or {} for key in ("settings", "dataset_meta"))
    options = cfg_options or {}
    merge_options(cfg, options)
    folder = _read_data(cfg, data, settings, learned.get("classes"))
    split = split or innermost(test_loader(cfg)).get("split") or folder.default_test_split
    point_scoring_at(cfg, folder)
    if size := imgsz or input_size(settings):
        set_input_size(cfg, size)
    cap_workers(cfg)
    merge_options(cfg, options)  # again, so that they also win over the edits above
    if "model" in settings:
        check_switches(settings["model"], cfg.model, checkpoint)
    cfg.test_dataloader.dataset.split = split
    notes = _prepare_data(cfg, folder, learned)

    file = locate(checkpoint)
    home = Path("work_dirs", "shipped", file.stem) if file in SHIPPED.values() else file.parent
    out = Path(work_dir or home / f"{folder.name}-{split}")
    cfg.test_evaluator = {"type": METRIC, "out_dir": str(out)}
    _drop_training(cfg)
    add_hooks(cfg)
    if show_dir is not None:
        cfg.custom_hooks = [{"type": "msyolo.PicturesHook", "out_dir": str(show_dir)}]
    cfg.update(work_dir=str(out), launcher=launcher, load_from=None, resume=False)

    runner = Runner.from_cfg(cfg)
    check_fit(runner.bare_model, stored["state_dict"], checkpoint)
    runner.bare_model.load_state_dict(stored["state_dict"])
    del stored
    for note in notes:
        announce(runner.logger, note)
    runner.test()
    if split in folder.unlabelled:
        announce(runner.logger, f"The {split} split has no labels to score. Wrote {out / SUBMISSION} to submit.")
        return None
    announce(runner.logger, f"Wrote {METRICS}, {PREDICTIONS}/ and charts in {out}")
    return json.loads((out / METRICS).read_text(encoding="utf-8")) if is_main_process() else None


def _prepare_data(cfg: Config, folder: Dataset, learned: Mapping[str, Any]) -> list[str]:
    """Refuse an empty split before anything is written, choose between images and tiles, and describe the data."""
    dataset, size = cfg.test_dataloader.dataset, input_size(cfg)
    images = len(scored_samples(folder, dataset.split, dataset.get("indices")))
    sized = f" at {size} px" if size else ""
    notes = [f"Data: {folder.root} ({folder.format}), {dataset.split} split, {images} images{sized}."]
    if not learned.get("classes"):
        notes.append(f"The checkpoint does not name its classes, so they are taken as: {', '.join(folder.classes)}.")
    return [*notes, *tile_for_testing(dataset, folder, size, learned), *split_notes(folder, dataset.split)]


def _read_data(cfg: Config, data: str | Path | None, settings: dict[str, Any], classes: Any) -> Dataset:
    """The folder given, else the config's if it exists, else the one that the checkpoint was trained on."""
    own = innermost(test_loader(cfg))
    if data is None:
        candidates = own, *nested(settings.get("test_dataloader"))
        roots = [node["data_root"] for node in candidates if node.get("type") == DATASET]
        if not roots:
            raise UserError(f"Scoring reads a dataset folder as it lies, not through {kind(own)}. Give --data PATH.")
        data = next((root for root in roots if Path(root).expanduser().exists()), None)
        if data is None:
            raise UserError(f"There is no dataset at {' or '.join(dict.fromkeys(roots))}. Give --data PATH.")
    return read_dataset(data, classes or own.get("metainfo", {}).get("classes"))


def _drop_training(cfg: Config) -> None:
    """The checkpoint's weights are already averaged and complete, so no training hook or pretrained file is needed."""
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks"):
        cfg[key] = None
    drop_validation(cfg)
