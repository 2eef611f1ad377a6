"""Starting a stem from weights that were trained on another number of bands."""

from collections.abc import MutableMapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def adapted(weight: Tensor, channels: int) -> Tensor:
    """(out, C, k, k) -> (out, channels, k, k), with the same response to an image whose bands are all equal.

    The first bands keep their filters, and each further band gets their mean. Bands that go are shared among the rest.
    """
    count = weight.shape[1]
    if channels <= count:
        return weight[:, :channels] + weight[:, channels:].sum(1, keepdim=True) / channels
    return torch.cat([weight, weight.mean(1, keepdim=True).expand(-1, channels - count, -1, -1)], 1) * count / channels


def _stem(model: Any) -> tuple[str, Any]:
    convolutions = ((name, part) for name, part in model.named_modules() if isinstance(part, nn.Conv2d))
    return next(((name, part) for name, part in convolutions if name.startswith("backbone.")), ("", None))


def input_channels(model: Any) -> int:
    """Three, unless the backbone's first convolution takes the bands that one mean and deviation normalise."""
    stem, mean = _stem(model)[1], getattr(model.data_preprocessor, "mean", ())
    return stem.in_channels if hasattr(model.data_preprocessor, "flips") and len(mean) < 3 and stem else 3


def _fit(in_order: bool, stem: nn.Conv2d, weights: MutableMapping[str, Tensor], prefix: str, *_: Any) -> None:
    """A network that takes BGR has its bands in reverse, and not `in_order`."""
    stored, own = weights.get(f"{prefix}weight"), stem.weight.shape
    if stored is not None and stored.shape != own and (stored.shape[:1], stored.shape[2:]) == (own[:1], own[2:]):
        flips = [] if in_order else [1]
        weights[f"{prefix}weight"] = adapted(stored.flip(flips), own[1]).flip(flips)


def fit_stem(model: Any, weights: MutableMapping[str, Tensor]) -> None:
    """Change the stem in the `weights` of a whole detector to the bands of `model`."""
    name, stem = _stem(model)
    if stem is not None:
        _fit(getattr(model.data_preprocessor, "flips", True), stem, weights, f"{name}.")


def fit_stem_on_load(model: Any) -> None:
    """Do the same to the weights that a backbone's `init_cfg` loads, whichever initialiser that is."""
    if (stem := _stem(model)[1]) is not None and stem.in_channels != 3:
        stem.register_load_state_dict_pre_hook(partial(_fit, getattr(model.data_preprocessor, "flips", True)))
