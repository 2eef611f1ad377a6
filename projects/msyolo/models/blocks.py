"""Blocks that a config names for a place in our backbones and necks."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from torch.nn import Module

from msyolo import nn
from msyolo.errors import UserError
from msyolo.registry import MODELS, signature_of

from .choices import check_choices

Placed = Mapping[str, Mapping[str, Any] | None]
"""The config of a block for each of some places. None leaves a place as it is."""

# One statement each, by which a benchmark tells which of them a row depends on.
Bottleneck = MODELS.register_module(module=nn.Bottleneck)
C2f = MODELS.register_module(module=nn.C2f)
C2PSA = MODELS.register_module(module=nn.C2PSA)
C2SIIM = MODELS.register_module(module=nn.C2SIIM)
C3k = MODELS.register_module(module=nn.C3k)
Conv = MODELS.register_module(module=nn.Conv)
GSBottleneck = MODELS.register_module(module=nn.GSBottleneck)
HFDSA = MODELS.register_module(module=nn.HFDSA)
LEM = MODELS.register_module(module=nn.LEM)
MixStructureBlock = MODELS.register_module(module=nn.MixStructureBlock)
SIIM = MODELS.register_module(module=nn.SIIM)
WTConv = MODELS.register_module(module=nn.WTConv)

_NESTED = ("unit", "second")


def registered(cfg: Any, among: Any = MODELS) -> Any:
    """The class that a config names, found as the registry's `build` finds it."""
    if not isinstance(cfg, Mapping) or "type" not in cfg:
        raise UserError(f"A part of a model is written as dict(type='Name', ...), not as {cfg!r:.80}.")
    with among.switch_scope_and_registry(cfg.get("_scope_")) as registry:
        found = registry.get(cfg["type"]) if isinstance(cfg["type"], str) else cfg["type"]
    if found is None:
        raise UserError(
            f"{cfg['type']} is not registered. Ours are named as in msyolo.WTConv. "
            "For one of your own, name its module in the config: custom_imports = dict(imports=['my_module'])."
        )
    return found


def build_block(cfg: Mapping[str, Any], *widths: int) -> Module:
    """``Class(*widths, **arguments)``. A `unit` or `second` among the arguments is passed on as a `Unit`."""
    kind = registered(cfg)
    arguments = {
        key: partial(build_block, value) if key in _NESTED and value is not None else value
        for key, value in cfg.items()
        if key not in ("type", "_scope_")
    }
    try:
        signature_of(kind).bind(*widths, **arguments)
    except TypeError as error:
        raise UserError(
            f"{cfg['type']} cannot be built from the widths {widths} and its arguments: {error}. "
            "One of `units` is given its channels, and one of `blocks` or `downs` its input and output channels."
        ) from None
    return kind(*widths, **arguments)


def at_each(argument: str, places: Sequence[str], choices: Sequence[str], **cfg: Any) -> dict[str, Any]:
    """The block `cfg` at each of the `places` that a paper's own `argument` lists."""
    check_choices(argument, places, choices)
    return dict.fromkeys(places, cfg)


class Places:
    """Builds the layers of a backbone or a neck: those that the config names, or else the family's own.

    Args:
        names, entered: The names of its C2f blocks, and of the levels that a downsampling layer enters.
        units: What replaces each unit inside a C2f.
        blocks: What replaces a whole C2f.
        downs: What replaces a strided Conv.
        paper_units, paper_downs: The same from the papers' arguments, which the others overrule.
    """

    def __init__(
        self,
        names: Sequence[str],
        entered: Sequence[str],
        units: Placed | None,
        blocks: Placed | None,
        downs: Placed | None,
        paper_units: Placed | None = None,
        paper_downs: Placed | None = None,
    ) -> None:
        self._blocks, own_units = _given("blocks", blocks, names), _given("units", units, names)
        if both := self._blocks.keys() & own_units.keys():
            raise UserError(f"{min(both)} is in both units and blocks. Set one of them to None.")
        self._units = {**(paper_units or {}), **own_units}
        self._downs = {**(paper_downs or {}), **_given("downs", downs, entered)}

    def block(self, name: str, before: int, width: int, unit: nn.Unit, depth: int, expansion: float = 0.5) -> Module:
        if cfg := self._blocks.get(name):
            return build_block(cfg, before, width)
        if cfg := self._units.get(name):
            unit = partial(build_block, cfg)
        return nn.C2f(before, width, unit, depth, expansion)

    def down(self, name: str, before: int, width: int) -> Module:
        cfg = self._downs.get(name)
        return build_block(cfg, before, width) if cfg else nn.Conv(before, width, 3, stride=2)


def _given(argument: str, placed: Placed | None, choices: Sequence[str]) -> Placed:
    if not isinstance(placed, Mapping | None):
        raise UserError(f"{argument} takes a block for each place, as in dict(P5=dict(type='Name')).")
    given = {name: cfg for name, cfg in (placed or {}).items() if cfg is not None}
    check_choices(argument, given, choices)
    for cfg in given.values():
        registered(cfg)
    return given
