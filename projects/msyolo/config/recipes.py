"""Choosing between the papers' recipe, the one for short runs, and the one for fine-tuning."""

import copy

from mmengine import Config

from msyolo.errors import UserError

from .editing import nested

SHORT_BELOW = 100
"""`recipe = 'auto'` is the short recipe below this many epochs."""

_FINE_TUNING_RATE = 0.1


def apply_recipe(cfg: Config, fine_tuning: bool = False) -> str | None:
    """Put the recipe that `cfg.recipe` names into a config, and say what was chosen.

    A config with `recipes` is written with the papers' recipe, and a setting that the user has changed from that is
    kept. Any other config is its own "paper" recipe, and fine-tunes at a tenth of its rate.
    """
    recipes, name = cfg.get("recipes") or {"paper": {}}, cfg.get("recipe", "auto")
    reason = "named in the config"
    if name == "auto" and fine_tuning:
        name, reason = "finetune", "the run starts from trained weights"
    elif name == "auto":
        epochs = cfg.train_cfg.get("max_epochs", SHORT_BELOW)
        name = "short" if epochs < SHORT_BELOW and "short" in recipes else "paper"
        reason = f"{epochs} epochs; the short recipe is for runs under {SHORT_BELOW}"
    if name == "finetune" and name not in recipes:
        return _lower_the_rate(cfg)
    if name not in recipes:
        raise UserError(f"recipe is {name!r}, but takes only 'auto', {', '.join(map(repr, recipes))}.")
    if "recipes" not in cfg:
        return None
    changed = [key for key, value in cfg.recipe_as_written.items() if cfg.get(key) != value]
    for key, value in recipes[name].items():
        if key not in changed:
            cfg[key] = copy.deepcopy(value)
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
