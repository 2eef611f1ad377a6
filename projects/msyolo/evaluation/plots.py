"""Charts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def plot_curves(epochs: Sequence[Mapping[str, float]], path: Path) -> None:
    """Draw one panel per loss term, from each epoch's means."""
    names = list(epochs[-1])
    figure = Figure((3 * len(names), 3), layout="tight")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        axes.plot(range(1, len(epochs) + 1), [epoch.get(name, float("nan")) for epoch in epochs], marker=".")
        axes.set(title=name, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.savefig(path)
