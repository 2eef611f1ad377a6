"""Filling a model from another's weights. Classes carry over by name."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine import Config
from torch import Tensor

from msyolo.checkpoint.building import build_model
from msyolo.checkpoint.file import recorded
from msyolo.config.editing import set_num_classes
from msyolo.errors import UserError
from msyolo.formats.classes import class_key
from msyolo.formats.text import some


def starting_weights(
    cfg: Config, own: Mapping[str, Tensor], classes: Sequence[str], checkpoint: Mapping[str, Any], name: str
) -> tuple[dict[str, Tensor], list[str]]:
    """The `own` tensors of the model of `cfg`, with all that `checkpoint` has for them; and what to tell the user."""
    stored, known = _in_our_necks(checkpoint["state_dict"], own), recorded(checkpoint["meta"]).get("classes")
    loaded = {key: stored[key] for key in own if key in stored and stored[key].shape == own[key].shape}
    notes = [f"{name} does not name its classes, so they are taken in the data's order if they are as many."]
    if known:
        places = {class_key(each): place for place, each in enumerate(known)}
        pairs = {label: places[key] for label, key in enumerate(map(class_key, classes)) if key in places}
        if not len(known) == len(classes) == sum(new == old for new, old in pairs.items()):
            for key, layout in _class_layouts(cfg).items():
                loaded.pop(key, None)
                rows, old_rows = _rows(len(classes), *layout), _rows(len(known), *layout)
                if pairs and key in stored and stored[key].shape == (old_rows.max() + 1, *own[key].shape[1:]):
                    both = pairs | ({len(classes): len(known)} if layout[1] else {})
                    loaded[key] = own[key].cpu().clone()
                    loaded[key][rows[list(both)]] = stored[key][old_rows[list(both.values())]].to(own[key].dtype)
        groups = {
            "Classes carried over": [classes[label] for label in pairs],
            "New classes": [each for label, each in enumerate(classes) if label not in pairs],
            "Classes dropped": [each for place, each in enumerate(known) if place not in pairs.values()],
        }
        notes = [" ".join(f"{title}: {some(names)}." for title, names in groups.items() if names)]
    if not any(tensor.ndim > 1 for tensor in loaded.values()):
        raise UserError(f"No weight in {name} fits this config's model.")
    left = {"Not loaded, so starting anew": own.keys() - loaded.keys(), "Not in this model": stored.keys() - own.keys()}
    notes += [f"{title}: {some(_layers(keys))}." for title, keys in left.items() if keys]
    return {**own, **loaded}, [
        f"Starting from {len(loaded)} of the model's {len(own)} tensors, taken from {name}.",
        *notes,
    ]


def skip_pretraining(model: Any, stored: Mapping[str, Tensor]) -> None:
    """A backbone that the weights `stored` will fill needs no start of its own, which may be a download."""
    if hasattr(model, "backbone") and all(
        key in stored and stored[key].shape == tensor.shape
        for key, tensor in model.backbone.state_dict(prefix="backbone.").items()
    ):
        model.backbone.is_init = True


def _in_our_necks(stored: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """`stored`, with its neck's tensors named as in `own`. A neck in a list has its place in its names."""

    def layer(key: str, tensor: Tensor) -> tuple[str, torch.Size]:
        return re.sub(r"^neck\.\d+\.", "neck.", key), tensor.shape

    unfilled = {layer(key, own[key]): key for key in reversed(list(own)) if key not in stored}
    return {key if key in own else unfilled.pop(layer(key, each), key): each for key, each in stored.items()}


def _layers(keys: set[str]) -> list[str]:
    return sorted({key.rpartition(".")[0] or key for key in keys})


def _class_layouts(cfg: Config) -> dict[str, tuple[int, bool, bool]]:
    """For each tensor whose rows belong to classes, the arguments of `_rows`. Two builds of the model tell them."""
    shapes = []
    for count in (2, 3):
        set_num_classes(probe := copy.deepcopy(cfg), count)
        with torch.random.fork_rng([]):
            shapes.append({key: tensor.shape for key, tensor in build_model(probe).state_dict().items()})
    two, three = shapes
    layouts = {}
    for key in (key for key in two if two[key][:1] != three[key][:1]):
        each = three[key][0] - two[key][0]
        is_linear = len(two.get(f"{key.rpartition('.')[0]}.weight", ())) == 2
        layouts[key] = each, two[key][0] > 2 * each, is_linear
    return layouts


def _rows(classes: int, each: int, has_background: bool, is_linear: bool) -> Tensor:
    """(classes, each): the rows of each class in an output layer, followed by those of any background class.

    OpenMMLab's convolutions go anchor by anchor, and its linear layers class by class.
    """
    rows = torch.arange((classes + has_background) * each)
    return rows.view(-1, each) if is_linear else rows.view(each, -1).T
