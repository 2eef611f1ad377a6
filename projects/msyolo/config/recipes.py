"""Choosing between the papers' recipe, the one for short runs, and those for runs that start from trained weights."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config

from msyolo.errors import UserError
from msyolo.formats.classes import class_key

from .editing import kind, nested, with_hooks

SHORT_BELOW = 100
"""`recipe = 'auto'` is the short recipe below this many epochs."""

_FINE_TUNING_RATE = 0.1
_REASONS = {"finetune": "fine-tuning on classes that the weights know", "transfer": "fine-tuning on new classes"}


def recipe_for_weights(cfg: Config, classes: Sequence[str], trained: Mapping[str, Any], known: Sequence[str]) -> str:
    """ "finetune" if weights of the `trained` config, which have the `known` classes, need only adjusting.

    They do if they come with the same heads and know most of `classes`. Otherwise there is much to learn: "transfer".
    """

    def heads(model: Any) -> set[str]:
        return {kind(node) for node in nested(model) if "num_classes" in node}

    new = {class_key(name) for name in classes} - {class_key(name) for name in known}
    same_heads = heads(trained.get("model", cfg.model)) == heads(cfg.model)
    return "finetune" if known and same_heads and 2 * len(new) <= len(classes) else "transfer"


def apply_recipe(cfg: Config, for_weights: str | None = None) -> str | None:
    """Put the recipe that `cfg.recipe` names, or else `for_weights`, into a config, and say what was chosen.

    A config with `recipes` is written with the papers' recipe, and a setting that the user has changed from that is
    kept. Any other config is its own "paper" recipe, and fine-tunes at a tenth of its rate.
    """
    recipes, name = cfg.get("recipes") or {"paper": {}}, cfg.get("recipe", "auto")
    reason = "named in the config"
    if name == "auto" and for_weights and for_weights in ("finetune", *recipes):
        name, reason = for_weights, _REASONS[for_weights]
    elif name == "auto":
        epochs = cfg.train_cfg.get("max_epochs", SHORT_BELOW)
        name = "short" if epochs < SHORT_BELOW and "short" in recipes else "paper"
        reason = f"{epochs} epochs; the short recipe is for runs under {SHORT_BELOW}"
    written, own_hooks = cfg.get("recipe_as_written", {}), cfg.get("custom_hooks")
    if "recipes" not in cfg and "custom_hooks" in written:
        cfg.custom_hooks = with_hooks(written["custom_hooks"], own_hooks)
    if name == "finetune" and name not in recipes:
        return _lower_the_rate(cfg)
    if name not in recipes:
        raise UserError(f"recipe is {name!r}, but takes only 'auto', {', '.join(map(repr, recipes))}.")
    if "recipes" not in cfg:
        return None
    changed = [key for key, value in written.items() if cfg.get(key) != value]
    for key, value in recipes[name].items():
        if key == "augmentation":
            for step in nested(cfg.train_dataloader):
                step.update({**value.get(kind(step), {}), **step})
        elif key == "prediction":
            cfg.model.test_cfg = {**value, **(cfg.model.get("test_cfg") or {})}
        elif key not in changed:
            cfg[key] = copy.deepcopy(value)
        elif key == "custom_hooks":
            cfg[key] = with_hooks(value, own_hooks)
    return f"Recipe: {name} ({reason})" + (f", with the config's own {', '.join(changed)}." if changed else ".")


def _lower_the_rate(cfg: Config) -> str:
    if "lr" not in (optimizer := cfg.optim_wrapper.get("optimizer", {})):
        raise UserError("Fine-tuning lowers optim_wrapper.optimizer.lr. Set it, or keep the config with recipe=paper.")
    optimizer.lr *= _FINE_TUNING_RATE
    for scheduler in nested(cfg.get("param_scheduler")):
        for key in {"eta_min", "eta_max"} & scheduler.keys():
            scheduler[key] = scheduler[key] and scheduler[key] * _FINE_TUNING_RATE
    cfg.recipe = "paper"  # so that the run's own config.py is not lowered again
    return f"Recipe: finetune (a tenth of the config's rate, {optimizer.lr:.3g}; recipe=paper keeps the whole rate)."
