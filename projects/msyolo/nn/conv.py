"""YOLO's basic unit."""

from torch import Tensor, nn

from .winograd import use_winograd


def batch_norm(channels: int) -> nn.BatchNorm2d:
    """BatchNorm with YOLO's settings."""
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


class Conv(nn.Module):
    """Convolution without bias, BatchNorm and an activation. Padding keeps the size at stride 1."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        depthwise: bool = False,
        activation: type[nn.Module] = nn.SiLU,
    ) -> None:
        super().__init__()
        groups = in_channels if depthwise else 1
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, 1, groups, bias=False)
        use_winograd(self)
        self.bn = batch_norm(out_channels)
        self.act = activation()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)))
