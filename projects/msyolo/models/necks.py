"""The necks: YOLO11's and YOLOv8's, which with their wavelet parts on are MS-YOLOv11's and HWANet's; and MS-YOLO+'s."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from msyolo.errors import UserError
from msyolo.nn import LEM, SPPF, Bottleneck, C2f, C3k
from msyolo.nn.csp import join_coarse
from msyolo.registry import MODELS

from .blocks import Placed, Places, at_each
from .scales import YOLO11, YOLOV8, Scale, look_up


class Levels:
    """The names of a neck's parts, for `count` maps that end at P5, or at the level `last`.

    A block keeps its name whatever levels lie around it, so configs and weights carry over.

    Attributes:
        numbers: The levels, finest first.
        top_down, bottom_up: Each pass's block at each level, in the order that they run.
        entered: The levels that a downsampling layer enters.
    """

    def __init__(self, count: int, last: int) -> None:
        if not 1 <= count <= last:
            raise UserError(f"A neck that ends at last_level={last} takes 1 to {last} maps, not {count}.")
        self.numbers = range(last - count + 1, last + 1)
        finer = self.numbers[-2::-1] if count > 1 else self.numbers
        self.top_down = {level: f"P{level}" if level <= 3 else f"top_down_P{level}" for level in finer}
        self.bottom_up = {level: f"P{level}" if level >= 5 else f"bottom_up_P{level}" for level in self.numbers[1:]}
        self.names = [*self.top_down.values(), *self.bottom_up.values()]
        self.entered = [f"P{level}" for level in self.bottom_up]

    def widths(self, size: Scale) -> list[int]:
        return [size.widths[min(level, 5) - 1] for level in self.numbers]


class PathAggregation(BaseModule):
    """A top-down pass over the maps, then a bottom-up one.

    Attributes:
        out_channels: The widths of the returned maps.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        levels: Levels,
        out_channels: Sequence[int],
        block: Callable[[str, int, int], nn.Module],
        down: Callable[[str, int, int], nn.Module],
        init_cfg: Any,
    ) -> None:
        super().__init__(init_cfg)
        self.levels = levels
        self.out_channels, widths = list(out_channels), dict(zip(levels.numbers, out_channels, strict=True))
        now = dict(zip(levels.numbers, in_channels, strict=True))
        for level, name in levels.top_down.items():
            self.add_module(name.lower(), block(name, now.get(level + 1, 0) + now[level], widths[level]))
            now[level] = widths[level]
        for level, name in levels.bottom_up.items():
            finer = widths[level - 1]
            self.add_module(f"down_p{level - 1}", down(f"P{level}", finer, finer))
            self.add_module(name.lower(), block(name, finer + now[level], widths[level]))

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if len(maps) != len(self.out_channels):
            raise UserError(f"The neck is given {len(maps)} maps, but its in_channels has {len(self.out_channels)}.")
        now = dict(zip(self.levels.numbers, maps, strict=True))
        for level, name in self.levels.top_down.items():
            block, pair = getattr(self, name.lower()), (now[level], now.get(level + 1))
            # Given the two apart, a folded C2f saves arithmetic.
            now[level] = block(*pair) if type(block) is C2f else block(join_coarse(*pair))
        for level, name in self.levels.bottom_up.items():
            finer = getattr(self, f"down_p{level - 1}")(now[level - 1])
            now[level] = getattr(self, name.lower())(torch.cat([finer, now[level]], 1))
        return tuple(now.values())


@MODELS.register_module()
class YOLO11Neck(PathAggregation):
    """YOLO11's neck; MS-YOLOv11's with ``mix_blocks=('top_down_P4', 'P3', 'bottom_up_P4')``.

    Args:
        scale: n, s, m, l or x.
        in_channels: One width for each map. By default, those of `YOLO11Backbone` at this scale.
        mix_blocks: Blocks whose unit is a C3k of two Mix Structure Blocks.
        units, blocks, downs: See `Places`.
        last_level: The coarsest map's level, which decides every level's name and width.
    """

    def __init__(
        self,
        scale: str = "n",
        in_channels: Sequence[int] | None = None,
        mix_blocks: Sequence[str] = (),
        units: Placed | None = None,
        blocks: Placed | None = None,
        downs: Placed | None = None,
        last_level: int = 5,
        init_cfg: Any = None,
    ) -> None:
        size = look_up(YOLO11, scale)
        in_channels = in_channels or (size.widths[3], *size.widths[3:])
        levels = Levels(len(in_channels), last_level)
        mix = at_each(
            "mix_blocks", mix_blocks, levels.names, type="msyolo.C3k", unit={"type": "msyolo.MixStructureBlock"}
        )
        places = Places(levels.names, levels.entered, units, blocks, downs, mix)

        def block(name: str, before: int, width: int) -> nn.Module:
            is_deep = size.c3k_everywhere or any(name == each for level, each in levels.bottom_up.items() if level >= 5)
            return places.block(name, before, width, C3k if is_deep else partial(Bottleneck, expansion=0.5), size.depth)

        super().__init__(in_channels, levels, levels.widths(size), block, places.down, init_cfg)


@MODELS.register_module()
class YOLOv8Neck(PathAggregation):
    """YOLOv8's neck; HWANet's with ``lem=True, siim_blocks=('top_down_P4', 'P3', 'bottom_up_P4')``.

    Args:
        scale: n, s, m, l or x.
        in_channels: One width for each map. By default, those of `YOLOv8Backbone` at this scale.
        lem: Downsample with LEMs in place of strided Convs.
        keep_hh: See `LEM`.
        siim_blocks: Blocks whose unit is a SIIM, which makes them C2SIIMs.
        siim: `attention`, `decay` and `haar` for `SIIM`.
        units, blocks, downs, last_level: As in `YOLO11Neck`.
    """

    def __init__(
        self,
        scale: str = "n",
        in_channels: Sequence[int] | None = None,
        lem: bool = False,
        keep_hh: bool = False,
        siim_blocks: Sequence[str] = (),
        siim: dict[str, bool] | None = None,
        units: Placed | None = None,
        blocks: Placed | None = None,
        downs: Placed | None = None,
        last_level: int = 5,
        init_cfg: Any = None,
    ) -> None:
        size = look_up(YOLOV8, scale)
        in_channels = in_channels or size.widths[2:]
        levels = Levels(len(in_channels), last_level)
        siims = at_each("siim_blocks", siim_blocks, levels.names, type="msyolo.SIIM", **(siim or {}))
        lems = at_each("lem", levels.entered if lem else (), levels.entered, type="msyolo.LEM", keep_hh=keep_hh)
        places = Places(levels.names, levels.entered, units, blocks, downs, siims, lems)
        block = partial(places.block, unit=partial(Bottleneck, shortcut=False), depth=size.depth)
        super().__init__(in_channels, levels, levels.widths(size), block, places.down, init_cfg)


@MODELS.register_module()
class PlusNeck(PathAggregation):
    """MS-YOLO+'s neck, from maps at strides 4, 8 and 16 to maps at 8, 16 and 32.

    Small objects are found at stride 8, so that level is wide and deep, and a LEM folds the detail of stride 4 into it.
    Another LEM and a SPPF make stride 32, which spares the stage that holds most of a classifier's weights.

    Args:
        in_channels: The widths of the three maps.
        widths: Those of the three that it returns.
        depth: The units in each block of the top-down pass.
        detail: The channels that stride 4 adds to stride 8, or 0 for none.
        units, blocks, downs: See `Places`.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        widths: Sequence[int] = (96, 128, 192),
        depth: int = 2,
        detail: int = 64,
        units: Placed | None = None,
        blocks: Placed | None = None,
        downs: Placed | None = None,
        init_cfg: Any = None,
    ) -> None:
        if len(in_channels) != 3 or len(widths) != 3:
            raise UserError("PlusNeck has three widths, and takes three maps: give the backbone out_indices=(0, 1, 2).")
        (p2, p3, p4), levels = in_channels, Levels(3, 5)
        lems = {name: {"type": "msyolo.LEM"} for name in levels.entered}
        places = Places(levels.names, levels.entered, units, blocks, downs, paper_downs=lems)

        def block(name: str, before: int, width: int) -> nn.Module:
            return places.block(name, before, width, Bottleneck, depth if name in levels.top_down.values() else 1)

        super().__init__((p3 + detail, p4, widths[2]), levels, widths, block, places.down, init_cfg)
        self.detail = LEM(p2, detail) if detail else None
        self.context = nn.Sequential(LEM(p4, widths[2]), SPPF(widths[2]))

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        p2, p3, p4 = maps
        return super().forward([torch.cat([self.detail(p2), p3], 1) if self.detail else p3, p4, self.context(p4)])
