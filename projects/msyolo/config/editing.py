"""Edits that the command-line flags make to any detector's config."""

import copy
import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.device import get_device

from msyolo.errors import UserError

from .reading import find_config, read_config

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
# For each transform that sets the input size: the arguments that hold it.
_SIZE_ARGUMENTS = {
    "LoadSample": ["size"],
    "MosaicAffine": ["size"],
    "Resize": ["scale"],
    "FixScaleResize": ["scale"],
    "FixShapeResize": ["width", "height"],
    "RandomResize": ["scale"],
    "RandomChoiceResize": ["scales"],
    "RandomCrop": ["crop_size"],
    "Mosaic": ["img_scale"],
    "CachedMosaic": ["img_scale"],
    "MixUp": ["img_scale"],
    "CachedMixUp": ["img_scale"],
    "Pad": ["size"],
}


def load_config(path: str | Path) -> Config:
    if not (path := find_config(path)).is_file():
        raise UserError(f"The config {path} is not a file. Give one such as configs/msyolo/msyolo11-n_dior-r.py.")
    try:
        cfg = read_config(path)
    except Exception as error:  # a config is a program, so it can raise anything
        raise UserError(f"The config {path} cannot be read: {type(error).__name__}: {error}") from None
    if "model" not in cfg:
        raise UserError(f"The config {path} has no model.")
    return cfg


def scope_of(cfg: Config) -> str:
    return cfg.get("default_scope") or "mmrotate"


def merge_options(cfg: Config, options: dict[str, Any]) -> None:
    for key, value in options.items():
        if key == "custom_hooks":
            value = with_hooks(cfg.get(key), value)
        try:
            cfg.merge_from_dict({key: value})
        except (KeyError, TypeError) as error:
            raise UserError(f"--cfg-options cannot set {key}: {error}") from None


def with_hooks(before: Any, given: Any) -> Any:
    """The `custom_hooks` that a user means by `given`. A list of only new kinds adds to those from `before`.

    In OpenMMLab a list replaces the one that it inherits, so adding early stopping would silently end the EMA.
    """
    kinds = {kind(hook) for hook in nested(given)} - {""}
    adds = isinstance(given, list | tuple) and kinds and not kinds & {kind(hook) for hook in before or ()}
    return [*copy.deepcopy(before or ()), *given] if adds else given


def nested(node: Any) -> Iterator[Any]:
    """Every dict in a tree of dicts and lists, parents first."""
    if isinstance(node, Mapping):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from nested(child)


def kind(node: Mapping[str, Any]) -> str:
    """A node's `type` without its scope."""
    return str(node.get("type", "")).rpartition(".")[2]


def _sized_steps(loader: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    for node in nested(loader):
        if sizes := {key: node[key] for key in _SIZE_ARGUMENTS.get(kind(node), ()) if node.get(key) is not None}:
            yield node, sizes


def _longest(size: Any) -> Any:
    return max(map(_longest, size)) if isinstance(size, list | tuple) else size


def _times(size: Any, ratio: float) -> Any:
    return type(size)(_times(side, ratio) for side in size) if isinstance(size, list | tuple) else round(size * ratio)


def output_size(loader: Any) -> int | None:
    """The longer side that a loader's last sizing step gives. A pad that follows only rounds it up."""
    sides = [_longest([*sizes.values()]) for node, sizes in _sized_steps(loader) if kind(node) != "Pad"]
    return sides[-1] if sides else None


def set_input_size(cfg: Config, size: int, loaders: Sequence[str] = LOADERS) -> None:
    """Scale every size in each pipeline by the one factor that makes its longer side `size`."""
    for name in filter(cfg.get, loaders):
        if not (before := output_size(cfg[name])):
            raise UserError(f"--imgsz needs one of {', '.join(_SIZE_ARGUMENTS)} in the pipeline of {name}.")
        trains = name == "train_dataloader"
        # A hook may hold a later pipeline, and H2RBox crops each batch itself.
        for node, sizes in _sized_steps([cfg[name], cfg.get("custom_hooks") if trains else None]):
            node.update({key: _times(each, size / before) for key, each in sizes.items()})
        if trains and cfg.get("model", {}).get("crop_size"):
            cfg.model.crop_size = _times(cfg.model.crop_size, size / before)


def set_epochs(cfg: Config, epochs: int) -> None:
    """Stretch every schedule with the run. Iteration-based warm-ups only ever shrink."""
    if "max_epochs" not in cfg.train_cfg:
        raise UserError("--epochs needs a config that trains by epochs, with train_cfg.max_epochs.")
    ratio = epochs / cfg.train_cfg.max_epochs
    cfg.train_cfg.max_epochs = epochs
    for scheduler in nested(cfg.get("param_scheduler")):
        factor = ratio if scheduler.get("by_epoch", True) else min(ratio, 1)
        whole_cosine = scheduler.get("T_max") == scheduler.get("end", math.inf) - scheduler.get("begin", 0)
        for key in filter(scheduler.get, ("begin", "end", "T_max", "step_size", "total_steps")):
            scheduler[key] = math.ceil(scheduler[key] * factor - 1e-9)
        if "milestones" in scheduler:
            scheduler.milestones = [max(round(epoch * factor), 1) for epoch in scheduler.milestones]
        if "end" in scheduler:
            # A linear ramp of one step would take its starting factor and never leave it.
            least = 2 if kind(scheduler).startswith("Linear") and not scheduler.get("convert_to_iter_based") else 1
            scheduler.end = max(scheduler.end, scheduler.get("begin", 0) + least)
        if whole_cosine:
            scheduler.T_max = scheduler.end - scheduler.get("begin", 0)
    for hook in cfg.get("custom_hooks") or []:
        for key in {"switch_epoch", "num_last_epochs", "begin_epoch"} & hook.keys():
            hook[key] = round(hook[key] * ratio)


def set_num_classes(cfg: Config, count: int) -> None:
    for node in nested(cfg.model):
        if "num_classes" in node:
            node.num_classes = count


def miscounting_head(model: Any, classes: Sequence[str]) -> Any:
    """The first part of a `model` config whose `num_classes` is not that of `classes`, or None."""
    return next((node for node in nested(model) if node.get("num_classes", len(classes)) != len(classes)), None)


def check_num_classes(cfg: Config, classes: Sequence[str]) -> None:
    if head := miscounting_head(cfg.get("model"), classes):
        raise UserError(
            f"{kind(head)} has num_classes={head.num_classes}, but the data has {len(classes)}: "
            f"{', '.join(classes)}. Correct the config, or pass --data, which sets it."
        )


def drop_validation(cfg: Config) -> None:
    cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None


def cap_workers(loader: Any) -> None:
    """When the model itself runs on the CPU, loader processes take its cores: allow one for every eight."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    loader.num_workers = min(loader.get("num_workers", 0), cores if get_device() == "cuda" else cores // 8)
