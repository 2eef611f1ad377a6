"""Giving the plain convolutions of any model a quicker `forward`."""

from collections.abc import Callable

from torch import nn


def swap_convolutions(model: nn.Module, subclass: type[nn.Conv2d], fits: Callable[[nn.Conv2d], bool]) -> None:
    """Put a `subclass` with the same weights in place of every zero-padded, undilated `nn.Conv2d` that `fits`."""
    for name, conv in list(model.named_modules(remove_duplicate=False)):
        if type(conv) is nn.Conv2d and (conv.dilation, conv.padding_mode) == ((1, 1), "zeros") and fits(conv):
            twin = subclass.__new__(subclass)
            vars(twin).update(vars(conv))
            model.set_submodule(name, twin)
