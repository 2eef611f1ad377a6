"""Testing, from the arguments of `tools/test.py`."""

import json
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process
from mmengine.model import is_model_wrapper

from msyolo.errors import UserError
from msyolo.formats import Dataset, read_dataset

from .checkpoint import check_fit, read_checkpoint
from .data import DATASET, METRIC, fit_workers, innermost, point_at, test_loader
from .editing import input_size, load_config, nested, set_input_size
from .progress import announce
from .runner import Runner, add_hooks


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
    stored = read_checkpoint(checkpoint)
    settings = stored["meta"].get("settings", {})
    options = cfg_options or {}
    cfg.merge_from_dict(options)
    folder = _read_data(cfg, data, settings, stored["meta"].get("dataset_meta", {}).get("classes"))
    split = split or folder.default_test_split
    folder.split(split)  # an empty one is refused before anything is written
    point_at(cfg, folder)
    if size := imgsz or input_size(settings):
        set_input_size(cfg, size)
    fit_workers(cfg)
    cfg.merge_from_dict(options)  # again, so that they also win over the edits above

    out = Path(work_dir or Path(checkpoint).parent / f"{folder.root.resolve().name}-{split}")
    cfg.test_dataloader.dataset.split = split
    cfg.test_evaluator = {"type": METRIC, "out_dir": str(out)}
    _drop_training(cfg)
    add_hooks(cfg)
    if show_dir is not None:
        cfg.custom_hooks = [{"type": "msyolo.PicturesHook", "out_dir": str(show_dir)}]
    cfg.update(work_dir=str(out), launcher=launcher, load_from=str(checkpoint), resume=False)

    runner = Runner.from_cfg(cfg)
    check_fit(runner.model.module if is_model_wrapper(runner.model) else runner.model, stored["state_dict"], checkpoint)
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
        trained = [node for node in nested(settings.get("test_dataloader")) if node.get("type") == DATASET]
        roots = [node["data_root"] for node in (own, *trained) if node.get("data_root")]
        data = next((root for root in roots if Path(root).expanduser().exists()), None)
        if data is None:
            raise UserError(f"There is no dataset at {' or '.join(dict.fromkeys(roots))}. Give --data PATH.")
    return read_dataset(data, classes or own.get("metainfo", {}).get("classes"))


def _drop_training(cfg: Config) -> None:
    """The checkpoint's weights are already averaged and complete, so no training hook or pretrained file is needed."""
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks"):
        cfg[key] = None
    cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
