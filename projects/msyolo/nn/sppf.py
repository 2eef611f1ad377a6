"""Fast spatial pyramid pooling, which ends the YOLO backbones."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .conv import Conv


class SPPF(nn.Module):
    """Merge a map with its maxima over 5x5, 9x9 and 13x13 windows."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = Conv(channels, channels // 2)
        self.merge = Conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        steps = [self.enter(x)]
        for _ in range(3):
            steps.append(F.max_pool2d(steps[-1], 5, stride=1, padding=2))
        return self.merge(torch.cat(steps, 1))
