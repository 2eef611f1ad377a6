"""Giving a config other classes. Settings that name classes by index follow them."""

from collections.abc import Sequence

from mmengine import Config
from mmengine.registry import DATASETS

from msyolo.formats.classes import class_key

from .editing import nested, scope_of, set_num_classes

_BY_INDEX = {"agnostic_resize_classes", "rect_obj_labels", "rotation_agnostic_classes", "square_classes"}


def config_classes(cfg: Config) -> Sequence[str]:
    """The classes that a config's test dataset lists, or else those of its type, such as `DOTADataset`."""
    for node in nested(cfg.get("test_dataloader") or cfg.get("val_dataloader")):
        if "pipeline" in node:
            if listed := (node.get("metainfo") or {}).get("classes"):
                return listed
            with DATASETS.switch_scope_and_registry(node.get("_scope_") or scope_of(cfg)) as datasets:
                return getattr(datasets.get(node.get("type", "BaseDataset")), "METAINFO", {}).get("classes") or ()
    return ()


def set_classes(cfg: Config, classes: Sequence[str]) -> None:
    """Call it while the config's test dataset is still its own. The index of a class that `classes` lack is dropped."""
    set_num_classes(cfg, len(classes))
    nodes = nested([cfg.get(part) for part in ("model", "train_dataloader", "custom_hooks")])
    settings = [(node, key) for node in nodes for key in _BY_INDEX if node.get(key)]
    if settings and (before := config_classes(cfg)):
        places = {class_key(name): place for place, name in enumerate(classes)}
        moved = {old: places[key] for old, key in enumerate(map(class_key, before)) if key in places}
        for node, key in settings:
            node[key] = [moved[index] for index in node[key] if index in moved]
