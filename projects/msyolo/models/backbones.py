"""The YOLO11 and YOLOv8 backbones. With their wavelet parts on, they are MS-YOLOv11's and HWANet's."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from mmengine.model import BaseModule
from torch import Tensor, nn

from msyolo.nn import C2PSA, SPPF, Bottleneck, C3k, Conv, Unit
from msyolo.registry import MODELS

from .blocks import Placed, Places, at_each
from .choices import check_choices
from .scales import YOLO11, YOLOV8, look_up

STAGES = ("P2", "P3", "P4", "P5")


class Backbone(BaseModule):
    """A stem, then four stages that each halve the map.

    Args:
        out_indices: The stages to return; 0 to 3 are P2 to P5, at strides 4 to 32.
        frozen_stages: -1 freezes nothing, 0 the stem, and n the stem and the first n stages.
        norm_eval: Keep every BatchNorm's statistics fixed in training.

    Attributes:
        out_channels, strides: One entry for each returned map.
    """

    def __init__(
        self,
        stem: nn.Module,
        stages: Sequence[nn.Module],
        widths: Sequence[int],
        out_indices: Sequence[int] = (1, 2, 3),
        frozen_stages: int = -1,
        norm_eval: bool = False,
        init_cfg: Any = None,
    ) -> None:
        super().__init__(init_cfg)
        check_choices("out_indices", out_indices, range(4))
        check_choices("frozen_stages", [frozen_stages], range(-1, 5))
        self.stem = stem
        self.stages = nn.ModuleList(stages[: max(out_indices) + 1])
        self.out_indices = tuple(out_indices)
        self.out_channels = [widths[index] for index in out_indices]
        self.strides = [4 << index for index in out_indices]
        self.frozen_stages = frozen_stages
        self.norm_eval = norm_eval
        for part in self._frozen_parts():
            part.requires_grad_(False)
        self.train()

    def _frozen_parts(self) -> list[nn.Module]:
        return [self.stem, *self.stages][: self.frozen_stages + 1]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen_parts():
            part.eval()
        if self.norm_eval:
            for module in self.modules():
                if isinstance(module, nn.modules.batchnorm._BatchNorm):
                    module.eval()
        return self

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return tuple(maps[index + 1] for index in self.out_indices)


@MODELS.register_module()
class YOLO11Backbone(Backbone):
    """YOLO11's backbone; MS-YOLOv11's with ``wtconv_stages=('P4', 'P5')``.

    Args:
        scale: n, s, m, l or x.
        in_channels: Image bands.
        wtconv_stages: Stages, from P2 to P5, whose unit is a C3k with WTConv as each bottleneck's second layer.
        wtconv: `kernel_size`, `levels` and `basis` for `WTConv`.
        units, blocks, downs: See `Places`. Each is by stage.
        **kwargs: `out_indices`, `frozen_stages`, `norm_eval` and `init_cfg`.
    """

    def __init__(
        self,
        scale: str = "n",
        in_channels: int = 3,
        wtconv_stages: Sequence[str] = (),
        wtconv: dict[str, Any] | None = None,
        units: Placed | None = None,
        blocks: Placed | None = None,
        downs: Placed | None = None,
        **kwargs: Any,
    ) -> None:
        bottleneck = {"type": "msyolo.Bottleneck", "second": {**(wtconv or {}), "type": "msyolo.WTConv"}}
        wavelets = at_each("wtconv_stages", wtconv_stages, STAGES, type="msyolo.C3k", unit=bottleneck)
        places = Places(STAGES, STAGES, units, blocks, downs, wavelets)
        size = look_up(YOLO11, scale)
        p1, p2, p3, p4, p5 = size.widths
        widths = [p3, p4, p4, p5]  # the P2 and P3 blocks widen their input
        stages = []
        for name, before, entry, width in zip(STAGES, [p1, *widths], [p2, p3, p4, p5], widths, strict=False):
            deep = name in ("P4", "P5")
            unit: Unit = C3k if deep or size.c3k_everywhere else partial(Bottleneck, expansion=0.5)
            block = places.block(name, entry, width, unit, size.depth, expansion=0.5 if deep else 0.25)
            stages.append(nn.Sequential(places.down(name, before, entry), block))
        stages[-1].extend([SPPF(p5), C2PSA(p5, size.depth)])
        super().__init__(Conv(in_channels, p1, 3, stride=2), stages, widths, **kwargs)
        self.scale = scale


@MODELS.register_module()
class YOLOv8Backbone(Backbone):
    """YOLOv8's backbone; HWANet's with ``lem_stages=('P3', 'P5')``.

    Args:
        scale: n, s, m, l or x.
        in_channels: Image bands.
        lem_stages: Stages, from P2 to P5, that a LEM enters in place of a strided Conv.
        keep_hh: See `LEM`.
        units, blocks, downs: See `Places`. Each is by stage.
        **kwargs: `out_indices`, `frozen_stages`, `norm_eval` and `init_cfg`.
    """

    def __init__(
        self,
        scale: str = "n",
        in_channels: int = 3,
        lem_stages: Sequence[str] = (),
        keep_hh: bool = False,
        units: Placed | None = None,
        blocks: Placed | None = None,
        downs: Placed | None = None,
        **kwargs: Any,
    ) -> None:
        lems = at_each("lem_stages", lem_stages, STAGES, type="msyolo.LEM", keep_hh=keep_hh)
        places = Places(STAGES, STAGES, units, blocks, downs, paper_downs=lems)
        size = look_up(YOLOV8, scale)
        stages = []
        for name, before, width in zip(STAGES, size.widths, size.widths[1:], strict=False):
            down = places.down(name, before, width)
            depth = 2 * size.depth if name in ("P3", "P4") else size.depth
            stages.append(nn.Sequential(down, places.block(name, width, width, Bottleneck, depth)))
        stages[-1].append(SPPF(size.widths[-1]))
        super().__init__(Conv(in_channels, size.widths[0], 3, stride=2), stages, size.widths[1:], **kwargs)
        self.scale = scale
