"""Pointing any detector's config at a dataset folder."""

import copy
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict

from msyolo.errors import UserError
from msyolo.formats import Dataset

from .classes import set_classes
from .editing import kind, nested

DATASET = "msyolo.FolderDataset"
METRIC = "msyolo.DetectionMetric"

_FOR_OWN_DATA = ("ann_file", "merge_patches")
_MENDED = {"RotatedCocoMetric": "msyolo.evaluation.coco.RotatedCocoMetric"}


def innermost(loader: Any) -> Any:
    """A loader's dataset, inside any wrappers such as `RepeatDataset`."""
    return next((node for node in nested(loader.dataset) if "pipeline" in node), loader.dataset)


def test_loader(cfg: Config) -> Any:
    if loader := cfg.get("test_dataloader") or cfg.get("val_dataloader"):
        return loader
    raise UserError(f"The config {cfg.filename} has no test_dataloader. Inherit one from configs/_base_/datasets/.")


def _convert(box_type: str) -> dict[str, Any]:
    return {"type": "mmrotate.ConvertBoxType", "box_type_mapping": {"gt_bboxes": box_type}}


def _adapt(pipeline: list[Any], test_mode: bool = False) -> list[Any]:
    """A stock pipeline that reads our images and corner labels, and still gives its model the box type it had."""
    kinds = [kind(step) for step in pipeline]
    if not {"LoadImageFromFile", "LoadSample"} & set(kinds):
        raise UserError("--data needs a dataset whose own pipeline loads the image, with no MultiImageMixDataset.")
    steps: list[Any] = []
    for name, step in zip(kinds, pipeline, strict=True):
        if name == "LoadImageFromFile":
            steps.append({"type": "msyolo.LoadImageFromFile" if test_mode else "msyolo.LoadSample"})
        elif name == "LoadAnnotations":
            steps.append({**step, "box_type": "qbox", "with_mask": False})
            if "ConvertMask2BoxType" not in kinds and step.get("box_type") != "qbox":
                steps.append(_convert(step.get("box_type", "hbox")))
        elif name == "ConvertMask2BoxType":
            steps.append(_convert(step.box_type))
        else:
            steps.append(step)
    return steps


def _is_elsewhere(dataset: Any, folder: Dataset) -> bool:
    return Path(dataset.get("data_root") or "").expanduser().resolve() != folder.root.resolve()


def _point(loader: Any, folder: Dataset, split: str | None, test_mode: bool) -> None:
    old = innermost(loader)
    kept = old if old.type == DATASET else {key: old[key] for key in old.keys() & {"_scope_"}}
    if _is_elsewhere(kept, folder):
        kept.pop("tile", None)  # it was chosen for other images
    # A repeat sets the length of an epoch. Other wrappers join or weigh data that is now replaced.
    holder = loader.dataset if kind(loader.dataset) == "RepeatDataset" and not test_mode else loader
    holder.dataset = {
        "split": split,
        **kept,
        "type": DATASET,
        "data_root": str(folder.root),
        "metainfo": {"classes": folder.classes},
        "test_mode": test_mode,
        "pipeline": _adapt(old.get("pipeline", []), test_mode),
    }


def _mend(model: Any) -> None:
    """Replace the parts of MMRotate that fail on small images, on a CPU or on flat boxes. No weight changes."""
    for node in nested(model):
        if kind(node) == "SASAssigner":
            node["_scope_"] = "msyolo"
        elif kind(node) == "BCConvexGIoULoss":  # it runs only on CUDA, and has the same gradient
            node.type = "ConvexGIoULoss"
        elif node.get("norm_on_bbox") and kind(node.get("loss_bbox", {})) == "GDLoss_v1":
            node.loss_bbox.type = "msyolo.GDLoss_v1"


def point_at(cfg: Config, folder: Dataset) -> None:
    """Use `folder` for every loader, and its classes for every head. Validation never sees the test split."""
    if _is_elsewhere(dataset := innermost(cfg.train_dataloader), folder):
        for key, value in cfg.pop("measured", {}).items():
            if dataset.get(key) == value:
                del dataset[key]
    _point(cfg.train_dataloader, folder, "train", test_mode=False)
    for hook in nested(cfg.get("custom_hooks")):
        if "switch_pipeline" in hook:
            hook.switch_pipeline = _adapt(hook.switch_pipeline)
    _mend(cfg.model)
    steps = innermost(cfg.train_dataloader).pipeline
    if (crop := cfg.model.get("crop_size")) and "Pad" not in map(kind, steps):
        # H2RBox cuts this much from the middle of a batch. From a smaller one it would cut a wrong part.
        steps.insert(-1, ConfigDict(type="mmdet.Pad", size=tuple(crop[::-1])))
    cfg.val_dataloader = copy.deepcopy(cfg.get("val_dataloader") or test_loader(cfg))
    point_test_at(cfg, folder)
    _point(cfg.val_dataloader, folder, "val", test_mode=True)
    cfg.val_dataloader.dataset.split = "val"
    for stage in ("val", "test"):
        cfg[f"{stage}_evaluator"] = evaluators(cfg, stage)
        cfg[f"{stage}_cfg"] = cfg.get(f"{stage}_cfg") or {}


def point_test_at(cfg: Config, folder: Dataset) -> None:
    """As `point_at`, for the test loader alone."""
    cfg.test_dataloader = copy.deepcopy(test_loader(cfg))
    set_classes(cfg, folder.classes)
    _point(cfg.test_dataloader, folder, None, test_mode=True)


def evaluators(cfg: Config, stage: str) -> list[Any]:
    """Our metric, then the config's own for "val" or "test". These get whole images, with the folder's labels."""
    given = cfg.get(f"{stage}_evaluator") or []
    given = given if isinstance(given, list | tuple) else given.get("metrics", given)
    own = [each for each in (given if isinstance(given, list | tuple) else [given]) if each["type"] != METRIC]
    own = [{key: each[key] for key in each if key not in _FOR_OWN_DATA} for each in own]
    return [{"type": METRIC}, *({**each, "type": _MENDED.get(kind(each), each["type"])} for each in own)]
