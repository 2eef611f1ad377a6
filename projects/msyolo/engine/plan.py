"""What a training will run, worked out from the arguments of `tools/train.py` before anything is written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmengine import Config
from mmengine.registry import MODELS, DefaultScope

from msyolo.checkpoint.file import fetched, read_checkpoint, recorded
from msyolo.config.cropping import set_crop
from msyolo.config.data import DATASET, innermost, point_at
from msyolo.config.editing import (
    cap_workers,
    drop_validation,
    kind,
    load_config,
    merge_options,
    output_size,
    scope_of,
    set_epochs,
    set_input_size,
)
from msyolo.config.recipes import apply_recipe, recipe_for_weights
from msyolo.datasets.selection import TrainingSet, scenes_to_score
from msyolo.errors import UserError
from msyolo.formats import Dataset, quick_check, read_dataset
from msyolo.structures import overruling_stretch

from .pixels import settle_pixels
from .resuming import keep_images

_RECIPE_OPTIONS = ("recipe", "train_cfg.max_epochs", "load_from")


class Plan(NamedTuple):
    cfg: Config
    notes: list[str]  # for the user
    images: TrainingSet | None  # None where the config reads its data in its own way


def plan_training(
    config: str | Path | Config,
    data: str | Path | Dataset | None = None,
    imgsz: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    amp: bool | None = None,
    cfg_options: dict[str, Any] | None = None,
    weights: str | Path | None = None,
    bands: Sequence[int] | None = None,
    tile: int | None = None,
    stopped: Mapping[str, Any] | None = None,
    stretch: Sequence[str | float] | str | None = None,
    crop: int | None = None,
) -> Plan:
    """The arguments are those of `train`. `stopped` is the `meta` of a run to resume."""
    cfg = config if isinstance(config, Config) else load_config(config)
    if missing := [key for key in ("train_dataloader", "train_cfg", "optim_wrapper") if not cfg.get(key)]:
        raise UserError(
            f"The config {cfg.filename} has no {', '.join(missing)}. Inherit them, as the shipped configs do."
        )
    options = dict(cfg_options or {})
    if weights is not None and not stopped:
        cfg.load_from = str(weights)
    # Options that choose the recipe come before it, and all others after, so that they can adjust it.
    merge_options(cfg, {key: options.pop(key) for key in list(options) if key.startswith(_RECIPE_OPTIONS)})
    if epochs is not None:
        set_epochs(cfg, epochs)
    folder = read_dataset(data) if isinstance(data, str | Path) else data
    started = stopped or (read_checkpoint(fetched(cfg.load_from))["meta"] if cfg.get("load_from") else {})
    settings, learned = started.get("settings") or {}, recorded(started)
    cfg.fine_tuning = settings.get("fine_tuning") if stopped else None
    if cfg.get("load_from") and not stopped:
        classes = folder.classes if folder else innermost(cfg.train_dataloader).get("metainfo", {}).get("classes", ())
        cfg.fine_tuning = recipe_for_weights(cfg, classes, settings, learned.get("classes", ()))
    if "recipes" in cfg and "recipes" in settings and stopped:  # a run ends on the recipe that it began with
        cfg.recipes = settings["recipes"]
    recipe = apply_recipe(cfg, cfg.fine_tuning)
    if folder is not None:
        point_at(cfg, folder)
    if imgsz is not None:
        set_input_size(cfg, imgsz)
    if crop is not None:
        set_crop(cfg, crop)
    if batch is not None:
        cfg.train_dataloader.batch_size = batch
    if seed is not None:
        cfg.randomness = {**cfg.get("randomness", {}), "seed": seed}
    if amp is not None:
        cfg.optim_wrapper.pop("loss_scale", None)
        cfg.optim_wrapper.update(type="msyolo.AutoAmpOptimWrapper", dtype=None if amp else "float32")
    given = {"bands": bands, "stretch": overruling_stretch(stretch), "tile": tile}
    if chosen := {key: value for key, value in given.items() if value is not None}:
        if innermost(cfg.train_dataloader).type != DATASET:
            raise UserError(f"--{next(iter(chosen))} needs --data PATH with this config.")
        innermost(cfg.train_dataloader).update(chosen)
    for loader in filter(None, (cfg.train_dataloader, cfg.get("val_dataloader"))):
        cap_workers(loader)
    merge_options(cfg, options)
    keep_images(cfg, stopped or {})
    images, notes = _check_data(cfg, folder, learned.get("trained_on", ()))
    notes += settle_pixels(cfg, images.samples, learned, bool(stopped)) if images else []
    return Plan(cfg, [*filter(None, [recipe]), *notes], images)


def _learns_upright_boxes(cfg: Config) -> bool:
    """A stock pipeline converts the corners to its head's box type. A YOLO head does that itself."""
    steps = innermost(cfg.train_dataloader).get("pipeline", ())
    with DefaultScope.overwrite_default_scope(scope_of(cfg)):
        head = MODELS.get(cfg.model.bbox_head.type) if cfg.model.get("bbox_head") else None
    converts = any(step.get("box_type_mapping", {}).get("gt_bboxes") == "hbox" for step in steps)
    return converts or not getattr(head, "oriented", True)


def _check_data(cfg: Config, folder: Dataset | None, trained_on: Sequence[str]) -> tuple[TrainingSet | None, list[str]]:
    """Find what is wrong with the data, and describe it. The starting weights were `trained_on` these images."""
    dataset = innermost(cfg.train_dataloader)
    if dataset.type != DATASET:
        return None, []
    if folder is None or Path(dataset.data_root) != folder.root:
        if not Path(dataset.data_root).expanduser().exists():
            raise UserError(f"The config's dataset folder {dataset.data_root} does not exist. Give --data PATH.")
        folder = read_dataset(dataset.data_root, dataset.get("metainfo", {}).get("classes"))
    checked, imgsz = quick_check(folder), output_size(dataset.get("pipeline"))
    choice = {key: dataset[key] for key in ("split", "indices", "tile", "keep_copies") if key in dataset}
    if any(sample.upright is not None for sample in folder.samples):
        dataset.setdefault("upright", _learns_upright_boxes(cfg))
    images = TrainingSet.of(folder, imgsz, **choice)
    counts = f"training images: {len(images.samples)}; classes: {len(folder.classes)}"
    notes = [f"Data: {folder.root} ({folder.format}); {counts}."]
    validation = innermost(cfg.val_dataloader) if cfg.get("val_dataloader") else {}
    if validation.get("type") == DATASET and kind(cfg.val_cfg) in ("", "ValLoop"):
        cfg.val_cfg = {**cfg.val_cfg, "type": "msyolo.ValLoop"}
    if validation.get("data_root") == dataset.data_root and validation.get("split") == "val":
        seen = {*trained_on, *images.learned()["trained_on"]}
        if not folder.splits["val"]:
            drop_validation(cfg)
        elif not scenes_to_score(folder, "val", validation.get("indices"), seen)[0]:
            drop_validation(cfg)
            notes.append("Every val image is trained on, so nothing is validated.")
    return images, list(dict.fromkeys([*notes, *images.notes(imgsz), *folder.notes, *checked]))
