"""What a config from a checkpoint may hold. It is untrusted, and even plain data can run code.

A registry imports and calls any dotted `type`, mmcv evaluates an NMS `type` as Python, and a few registered classes
open files or download. So the config is checked entry by entry before anything is built from it.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mmdet import registry as mmdet
from mmengine import ConfigDict
from mmengine import registry as mmengine
from mmrotate import registry as mmrotate
from torch import Tensor, nn
from torch.nn.modules import module as torch_hooks

from msyolo import registry as msyolo
from msyolo.errors import UserError

_SCOPES = {"mmrotate": mmrotate, "mmdet": mmdet, "msyolo": msyolo, "mmengine": mmengine}
_OPERATORS = ("nms", "soft_nms", "nms_rotated", "nms_quadri", "RoIAlign", "RoIAlignRotated", "RiRoIAlignRotated")
"""mmcv looks these up outside the registries."""
_UNSAFE_MODULES = re.compile(
    r"mmdet\.models\.(language_models|mot|reid|trackers|tracking_heads|vis|task_modules\.tracking"
    r"|detectors\.(d2_wrapper|glip|grounding_dino|kd_one_stage|lad)|dense_heads\.atss_vlfusion_head)\b"
)
"""Their constructors evaluate text, unpickle a file or download one."""
_TYPE_KEYS = (".type", ".conv_type", ".padding_mode")
"""mmcv's layers pass the last two to a registry too."""
_TORCH_PADDING = (("padding_mode", "zeros"), ("padding_mode", "circular"))
_IGNORED = ("init_cfg", "pretrained", "batch_augments")
_WORD = re.compile(r"([\w -]|\.\d){0,100}")
"""No path, address, call or dotted name; `bior1.3` passes."""
_MAX_INTEGER, _MAX_PADDING, _MAX_LAYERS = 100_000, 256, 20_000


def vetted(settings: Mapping[str, Any]) -> tuple[ConfigDict, str]:
    """A copy of a config's model that is safe to build, and the scope to build it in."""
    if not isinstance(settings["model"], Mapping):
        raise UserError("model is not a dict.")
    return ConfigDict(_checked(settings["model"], "model")), _checked_scope(settings.get("default_scope") or "mmrotate")


def _checked(node: Any, name: str) -> Any:
    """A copy of the entry `name`, without the parts that only start a training run."""
    if isinstance(node, Mapping):
        # `dict` reads a dict of two entries in a list as a key and its value, so a `type` must not come first.
        keys = sorted(node, key=lambda key: f".{key}".endswith((*_TYPE_KEYS, "._scope_")))
        kept = [_plain(key, f"a key of {name}") for key in keys if key not in _IGNORED]
        return {key: _checked(node[key], f"{name}.{key}") for key in kept}
    if name.endswith(_TYPE_KEYS) and (name.rpartition(".")[2], node) not in _TORCH_PADDING:
        return _checked_type(node, name)
    if name.endswith("._scope_"):
        return _checked_scope(node)
    if isinstance(node, list | tuple):
        return (list if isinstance(node, list) else tuple)(_checked(child, name) for child in node)
    limit = _MAX_PADDING if name.endswith("divisor") else _MAX_INTEGER
    if isinstance(node, int) and abs(node) > limit and not name.endswith("_ranges"):
        raise UserError(f"{name} is over {limit:,}.")
    if node in ("type", "_scope_", *_IGNORED):  # a list of pairs can update a dict
        raise UserError(f"{name} has {node!r} as a value.")
    return _plain(node, name)


def _plain(node: Any, name: str) -> Any:
    if not (isinstance(node, int | float | None) or (isinstance(node, str) and _WORD.fullmatch(node))):
        raise UserError(f"{name} is {node!r:.80}, where only numbers and plain words are accepted.")
    return node


def _checked_scope(scope: Any) -> str:
    if scope not in _SCOPES:
        raise UserError(f"its scope is {scope!r:.80}, not one of {', '.join(_SCOPES)}.")
    return scope


def _checked_type(kind: Any, name: str) -> str:
    if kind in _OPERATORS:
        return kind
    scope, _, key = str(kind).rpartition(".")
    found = []
    for package in [_SCOPES[_checked_scope(scope)]] if scope else _SCOPES.values():
        for registry in (package.MODELS, package.TASK_UTILS):
            registry.import_from_location()
            # `Registry.get` would fall back to importing the name.
            found += [each.module_dict[key] for each in (registry, registry.root) if key in each.module_dict]
    if not found or not isinstance(kind, str):
        raise UserError(f"{name} is {kind!r:.80}, which is not registered.")
    if any(_UNSAFE_MODULES.match(each.__module__) for each in found):
        raise UserError(f"{name} is {kind}, which can run code or open other files.")
    return kind


@contextmanager
def limited(weights: int) -> Iterator[None]:
    """Stop a build that outgrows its file. A layer registers each weight before it first touches that memory."""
    layers = itertools.count()

    def count(_module: nn.Module, _name: str, part: Any) -> None:
        nonlocal weights
        weights -= part.numel() if isinstance(part, Tensor) else 0
        if weights < 0 or (isinstance(part, nn.Module) and next(layers) > _MAX_LAYERS):
            raise UserError("it describes a far larger model than the file holds.")

    with (
        torch_hooks.register_module_parameter_registration_hook(count),
        torch_hooks.register_module_buffer_registration_hook(count),
        torch_hooks.register_module_module_registration_hook(count),
    ):
        yield
