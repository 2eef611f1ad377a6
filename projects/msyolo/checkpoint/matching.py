"""Settings such as the wavelet basis or the anchors change no weight's shape, so weights that fit can be wrong."""

from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msyolo.errors import UserError

# How the names start of the settings that only training reads, or that a test may choose.
_FREE = (
    "_scope_",
    "batch_augments",
    "frozen_stages",
    "init_cfg",
    "loss",
    "norm_eval",
    "pretrained",
    "stage_loss_weights",
    "test_cfg",
    "train_cfg",
    "with_cp",
)


def check_switches(trained_model: Mapping[str, Any], given_model: Mapping[str, Any], checkpoint: str | Path) -> None:
    """Refuse a config's model that would give other outputs than the one that `checkpoint` was trained as."""
    trained, given = (_switches(model, "model") for model in (trained_model, given_model))
    for key in sorted(trained | given):
        if trained.get(key) != given.get(key):
            raise UserError(
                f"{checkpoint} was trained with {key}={trained.get(key, 'its default')}, but the config has "
                f"{given.get(key, 'the default')}. Give the run's own config.py, or match it with --cfg-options."
            )


def _switches(node: Any, name: str) -> dict[str, Any]:
    """The settings under `node` that shape its output, by dotted name."""
    if isinstance(node, list | tuple) and any(isinstance(item, Mapping | list | tuple) for item in node):
        node = dict(enumerate(node))
    if not isinstance(node, Mapping):
        value = list(node) if isinstance(node, tuple) else node
        return {} if value in (None, []) else {name: value}
    children = (_switches(child, f"{name}.{key}") for key, child in node.items() if not str(key).startswith(_FREE))
    return dict(ChainMap(*children))
