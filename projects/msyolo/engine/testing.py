"""Testing, from the arguments of `tools/test.py`."""

import json
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process

from msyolo.errors import UserError
from msyolo.formats import Dataset, read_dataset

from .checkpoint import read_checkpoint
from .data import DATASET, METRIC, cap_workers, drop_validation, innermost, point_at, test_loader
from .editing import input_size, kind, load_config, merge_options, nested, set_input_size
from .progress import announce
from .runner import Runner, add_hooks

_TRAINING_ONLY = ("init_cfg", "frozen_stages", "norm_eval", "with_cp", "_scope_")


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
    """Score `checkpoint`, write the result files, and return the scores (None in all but the main process)."""
    cfg = load_config(config)
    meta = read_checkpoint(checkpoint)["meta"]
    settings = meta.get("settings", {})
    options = cfg_options or {}
    merge_options(cfg, options)
    folder = _read_data(cfg, data, settings, meta.get("dataset_meta", {}).get("classes"))
    split = split or innermost(test_loader(cfg)).get("split") or folder.default_test_split
    folder.split(split)  # an empty one is refused before anything is written
    point_at(cfg, folder)
    if size := imgsz or input_size(settings):
        set_input_size(cfg, size)
    cap_workers(cfg)
    merge_options(cfg, options)  # again, so that they also win over the edits above
    _check_switches(cfg, settings, checkpoint)

    out = Path(work_dir or Path(checkpoint).parent / f"{folder.root.resolve().name}-{split}")
    cfg.test_dataloader.dataset.split = split
    cfg.test_evaluator = {"type": METRIC, "out_dir": str(out)}
    _drop_training(cfg)
    add_hooks(cfg)
    if show_dir is not None:
        cfg.custom_hooks = [{"type": "msyolo.PicturesHook", "out_dir": str(show_dir)}]
    cfg.update(work_dir=str(out), launcher=launcher, load_from=str(checkpoint), resume=False)

    runner = Runner.from_cfg(cfg)
    images = len(runner.test_dataloader.dataset)
    sized = f" at {size} px" if (size := input_size(cfg)) else ""
    for note in [f"Data: {folder.root} ({folder.format}), {split} split, {images} images{sized}.", *folder.notes]:
        announce(runner.logger, note)
    runner.test()
    announce(runner.logger, f"Wrote metrics.json and predictions/ in {out}")
    return json.loads((out / "metrics.json").read_text(encoding="utf-8")) if is_main_process() else None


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


def _switches(node: Any, name: str) -> dict[str, Any]:
    """The settings under `node` that shape its output, by dotted name."""
    if isinstance(node, list | tuple) and any(isinstance(item, Mapping) for item in node):
        node = dict(enumerate(node))
    if not isinstance(node, Mapping):
        value = list(node) if isinstance(node, tuple) else node
        return {} if value in (None, []) else {name: value}
    children = (_switches(child, f"{name}.{key}") for key, child in node.items() if key not in _TRAINING_ONLY)
    return dict(ChainMap(*children))


def _check_switches(cfg: Config, settings: dict[str, Any], checkpoint: str | Path) -> None:
    """Some switches, such as the wavelet basis, change no weight's shape, so weights that fit can still be wrong."""
    for part in ("backbone", "neck") if "model" in settings else ():
        trained, given = (_switches(model.get(part), f"model.{part}") for model in (settings["model"], cfg.model))
        for key in sorted(trained | given):
            if trained.get(key) != given.get(key):
                raise UserError(
                    f"{checkpoint} was trained with {key}={trained.get(key, 'its default')}, but the config has "
                    f"{given.get(key, 'the default')}. Give the run's own config.py, or match it with --cfg-options."
                )


def _drop_training(cfg: Config) -> None:
    """The checkpoint's weights are already averaged and complete, so no training hook or pretrained file is needed."""
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks"):
        cfg[key] = None
    drop_validation(cfg)
