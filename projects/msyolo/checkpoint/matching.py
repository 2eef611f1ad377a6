"""Whether a checkpoint belongs to a config: by its tensors, and by settings, such as anchors, that change no shape."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from msyolo.errors import UserError

# How the names start of the settings that only training reads, or that a test may choose.
_FREE = (
    "_scope_",
    "batch_augments",
    "crop_size",
    "drop",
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


def check_fit(model: nn.Module, weights: Mapping[str, Tensor], path: str | Path) -> None:
    """Refuse weights of another model, which mmengine would load in part with only a warning."""
    wanted, given = ({key: tensor.shape for key, tensor in each.items()} for each in (model.state_dict(), weights))
    if misfits := [key for key in wanted | given if wanted.get(key) != given.get(key)]:
        raise UserError(
            f"{path} does not fit this config's model: {len(misfits)} tensors differ, starting with {misfits[0]}. "
            "Use the config that it was trained with."
        )


@contextmanager
def without_derived(model: nn.Module, weights: Mapping[str, Tensor]) -> Iterator[dict[str, Tensor]]:
    """The `weights` to load into `model`, with neither holding the filters that ReDet's e2cnn layers derive.

    Such a layer has them only in evaluation mode, and works them out from its weights when it enters that mode.
    """
    layers = {name: layer for name, layer in model.named_modules() if hasattr(layer, "expand_parameters")}
    derived = {f"{name}.{buffer}" for name in layers for buffer in ("filter", "expanded_bias")}
    modes = {layer: layer.training for layer in layers.values()}
    for layer in modes:
        layer.train()
    yield {key: tensor for key, tensor in weights.items() if key not in derived}
    for layer, mode in modes.items():
        layer.train(mode)


def check_settings(trained_model: Mapping[str, Any], given_model: Mapping[str, Any], checkpoint: str | Path) -> None:
    """Refuse a config's model that would give other outputs than the one that `checkpoint` was trained as."""
    trained, given = (_output_settings(model, "model") for model in (trained_model, given_model))
    for key in sorted(trained | given):
        if trained.get(key) != given.get(key):
            raise UserError(
                f"{checkpoint} was trained with {key}={trained.get(key, 'its default')}, but the config has "
                f"{given.get(key, 'the default')}. Give the run's own config.py, or match it with --cfg-options."
            )


def _output_settings(node: Any, name: str) -> dict[str, Any]:
    """The settings under `node` that shape its output, by dotted name."""
    if isinstance(node, list | tuple) and any(isinstance(item, Mapping | list | tuple) for item in node):
        node = dict(enumerate(node))
    if not isinstance(node, Mapping):
        value = list(node) if isinstance(node, tuple) else node
        return {} if value in (None, []) else {name: value}
    children = (
        _output_settings(child, f"{name}.{key}") for key, child in node.items() if not str(key).startswith(_FREE)
    )
    return dict(ChainMap(*children))
