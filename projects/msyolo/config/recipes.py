"""Choosing between the papers' recipe and the one for short runs."""

import copy

from mmengine import Config

from msyolo.errors import UserError

SHORT_BELOW = 100
"""`recipe = 'auto'` is the short recipe below this many epochs."""


def apply_recipe(cfg: Config) -> str | None:
    """Put the recipe that `cfg.recipe` names into a config that has `recipes`, and say what was chosen.

    Such a config is written with the papers' recipe. A setting that the user has changed from that is kept.
    """
    if "recipes" not in cfg:
        return None
    recipes, name = cfg.recipes, cfg.recipe
    reason = "named in the config"
    if name == "auto":
        epochs = cfg.train_cfg.max_epochs
        name = "short" if epochs < SHORT_BELOW else "paper"
        reason = f"{epochs} epochs; the short recipe is for runs under {SHORT_BELOW}"
    if name not in recipes:
        raise UserError(f"recipe is {name!r}, but takes only 'auto', {', '.join(map(repr, recipes))}.")
    changed = [key for key, value in cfg.recipe_as_written.items() if cfg.get(key) != value]
    for key, value in recipes[name].items():
        if key not in changed:
            cfg[key] = copy.deepcopy(value)
    return f"Recipe: {name} ({reason})" + (f", with the config's own {', '.join(changed)}." if changed else ".")
