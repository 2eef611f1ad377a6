"""A block of one's own. docs/extending.md takes it from here to a table and an export."""

from mmengine.registry import MODELS
from torch import Tensor, nn

from msyolo.nn import Conv


@MODELS.register_module()
class StripBlock(nn.Module):
    """Gate a 3x3 Conv by what a row and a column of `length` pixels hold, since ships and bridges are long."""

    def __init__(self, channels: int, length: int = 11) -> None:
        super().__init__()
        self.local = Conv(channels, channels, 3)
        self.row = nn.Conv2d(channels, channels, (1, length), padding=(0, length // 2), groups=channels)
        self.column = nn.Conv2d(channels, channels, (length, 1), padding=(length // 2, 0), groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        y = self.local(x)
        return x + y * (self.row(y) + self.column(y)).sigmoid()
