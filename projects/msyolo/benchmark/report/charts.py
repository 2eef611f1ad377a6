"""Charts that compare detectors. They hold no names: detector i is number i + 1, in `colour(i)`."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from msyolo.scoring.curves import COCO_RECALLS


def colour(index: int) -> str:
    """Ten strong colours, then their ten pale twins."""
    return to_hex(colormaps["tab20"](2 * index % 20 + index // 10 % 2))


def accuracy_against_speed(fps: Sequence[float], map50: Sequence[float]) -> Figure:
    figure = Figure((5.4, 4))
    axes = figure.add_axes((0.17, 0.13, 0.8, 0.84), xlabel="images per second, batch 1", ylabel="mAP50")
    for index, point in enumerate(zip(fps, map50, strict=True)):
        axes.scatter(*point, s=190, color=colour(index), alpha=0.85, zorder=2)
        axes.annotate(str(index + 1), point, ha="center", va="center_baseline", size=8)
    if max(fps) > 5 * min(fps):
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.12)
    axes.grid(alpha=0.3)
    return figure


def precision_recall(curves: Sequence[Sequence[float]]) -> Figure:
    """One line for each detector's precision at `COCO_RECALLS`."""
    figure = Figure((4, 4))
    axes = figure.add_axes((0.15, 0.13, 0.81, 0.84), xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    for index, precision in enumerate(curves):
        axes.plot(COCO_RECALLS, precision, color=colour(index))
    axes.grid(alpha=0.3)
    return figure
