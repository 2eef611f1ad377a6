"""The YOLO11 and YOLOv8 necks. With their wavelet parts on, they are MS-YOLOv11's and HWANet's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from msyolo.errors import UserError
from msyolo.nn import C2SIIM, LEM, Bottleneck, C2f, C3k, Conv, MixStructureBlock, Unit
from msyolo.registry import MODELS

from .choices import check_choices
from .scales import YOLO11, YOLOV8, look_up

BLOCKS = ("top_down_P4", "P3", "bottom_up_P4", "P5")


class _PathAggregation(BaseModule):
    """A top-down pass over P3 to P5, then a bottom-up one.

    Attributes:
        out_channels: The widths of the three returned maps.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: Sequence[int],
        block: Callable[[str, int, int], nn.Module],
        down: Callable[[int, int], nn.Module],
        init_cfg: Any,
    ) -> None:
        super().__init__(init_cfg)
        if len(in_channels) != 3:
            raise UserError(f"this neck takes three maps, at strides 8, 16 and 32, but in_channels is {in_channels}")
        (c3, c4, c5), (p3, p4, p5) = in_channels, out_channels
        self.out_channels = list(out_channels)
        self.top_down_p4 = block("top_down_P4", c5 + c4, p4)
        self.p3 = block("P3", p4 + c3, p3)
        self.down_p3 = down(p3, p3)
        self.bottom_up_p4 = block("bottom_up_P4", p3 + p4, p4)
        self.down_p4 = down(p4, p4)
        self.p5 = block("P5", p4 + c5, p5)

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        c3, c4, c5 = maps
        middle = self.top_down_p4(c4, c5)
        p3 = self.p3(c3, middle)
        p4 = self.bottom_up_p4(torch.cat([self.down_p3(p3), middle], 1))
        return p3, p4, self.p5(torch.cat([self.down_p4(p4), c5], 1))


@MODELS.register_module()
class YOLO11Neck(_PathAggregation):
    """YOLO11's neck; MS-YOLOv11's with ``mix_blocks=('top_down_P4', 'P3', 'bottom_up_P4')``.

    Args:
        scale: n, s, m, l or x.
        in_channels: By default, those of `YOLO11Backbone` at this scale.
        mix_blocks: Blocks whose unit is a C3k of two Mix Structure Blocks.
    """

    def __init__(
        self,
        scale: str = "n",
        in_channels: Sequence[int] | None = None,
        mix_blocks: Sequence[str] = (),
        init_cfg: Any = None,
    ) -> None:
        check_choices("mix_blocks", mix_blocks, BLOCKS)
        size = look_up(YOLO11, scale)
        p3, p4, p5 = size.widths[2:]

        def block(name: str, before: int, width: int) -> nn.Module:
            unit: Unit
            if name in mix_blocks:
                unit = partial(C3k, unit=MixStructureBlock)
            else:
                unit = C3k if name == "P5" or size.c3k_everywhere else partial(Bottleneck, expansion=0.5)
            return C2f(before, width, unit, size.depth)

        super().__init__(
            in_channels or (p4, p4, p5), (p3, p4, p5), block, partial(Conv, kernel_size=3, stride=2), init_cfg
        )


@MODELS.register_module()
class YOLOv8Neck(_PathAggregation):
    """YOLOv8's neck; HWANet's with ``lem=True, siim_blocks=('top_down_P4', 'P3', 'bottom_up_P4')``.

    Args:
        scale: n, s, m, l or x.
        in_channels: By default, those of `YOLOv8Backbone` at this scale.
        lem: Downsample with LEMs in place of strided Convs.
        keep_hh: See `LEM`.
        siim_blocks: Blocks that are a C2SIIM in place of a C2f.
        siim: `attention`, `decay` and `haar` for `SIIM`.
    """

    def __init__(
        self,
        scale: str = "n",
        in_channels: Sequence[int] | None = None,
        lem: bool = False,
        keep_hh: bool = False,
        siim_blocks: Sequence[str] = (),
        siim: dict[str, bool] | None = None,
        init_cfg: Any = None,
    ) -> None:
        check_choices("siim_blocks", siim_blocks, BLOCKS)
        size = look_up(YOLOV8, scale)

        def block(name: str, before: int, width: int) -> nn.Module:
            if name in siim_blocks:
                return C2SIIM(before, width, size.depth, **(siim or {}))
            return C2f(before, width, partial(Bottleneck, shortcut=False), size.depth)

        def down(before: int, width: int) -> nn.Module:
            return LEM(before, width, keep_hh) if lem else Conv(before, width, 3, stride=2)

        super().__init__(in_channels or size.widths[2:], size.widths[2:], block, down, init_cfg)
