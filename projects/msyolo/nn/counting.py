"""The papers' way to count parameters."""

from torch import nn

from .conv import Conv


def count_parameters(model: nn.Module) -> int:
    """Count parameters as deployed: folding turns each Conv's BatchNorm scale and shift into one bias."""
    folded = sum(module.bn.num_features for module in model.modules() if isinstance(module, Conv))
    return sum(parameter.numel() for parameter in model.parameters()) - folded
