"""Charts."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from msyolo.files import replacing
from msyolo.scoring import Matches
from msyolo.scoring.curves import COCO_RECALLS

from .boxes import colour

_MAX_NAMED = 30  # classes; the names of more would not be legible
_MAX_NAME = 28
# For the scripts that matplotlib's own font lacks.
_MORE_FONTS = {"Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "PingFang SC", "Microsoft YaHei"}


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure that is saved whole at the end, and on which users' text stays text."""
    fonts = ["DejaVu Sans", *sorted(_MORE_FONTS & set(font_manager.get_font_names()))]
    with rc_context({"text.parse_math": False, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width, height), layout="tight")
        yield figure
        with replacing(path) as partial:
            figure.savefig(partial, format="png")


def plot_curves(epochs: Sequence[Mapping[str, float]], path: Path) -> None:
    """Draw one panel per loss term, from each epoch's means."""
    names = list(epochs[-1])
    with _figure(path, 3 * len(names), 3) as figure:
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            axes.plot(range(1, len(epochs) + 1), [epoch.get(name, float("nan")) for epoch in epochs], marker=".")
            axes.set(title=name, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def plot_precision_recall(matches: Matches, path: Path) -> None:
    """Draw each class's PR curve at IoU 0.5, and their mean."""
    with _figure(path, 8.5, 5.5) as figure:
        axes = figure.subplots()
        _plot_classes(axes, matches, COCO_RECALLS, {name: curve.envelope() for name, curve in matches.curves.items()})
        axes.set(xlabel="recall", ylabel="precision", title=f"mAP50 {matches.mean_envelope().mean():.3f}")


def plot_f1(matches: Matches, best: float | None, path: Path) -> None:
    """Draw each class's F1 against the score threshold, their mean, and the `best` threshold."""
    levels = np.linspace(0, 1, 201)
    with _figure(path, 8.5, 5.5) as figure:
        axes = figure.subplots()
        _plot_classes(axes, matches, levels, {name: curve.at(levels)[2] for name, curve in matches.curves.items()})
        axes.set(xlabel="confidence", ylabel="F1", title="No hits")
        if best is not None:
            axes.axvline(best, color="grey", linestyle=":")
            axes.set_title(f"The mean F1 is best at confidence {best:.3g}")


def plot_confusion(counts: np.ndarray, classes: Sequence[str], confidence: float, path: Path) -> None:
    """Draw a confusion matrix (C + 1, C + 1), whose colours stand for the counts, on a scale beside it."""
    most = max(int(counts.max()), 1)
    # On a linear scale, one common class would leave every other cell white.
    scale = SymLogNorm(1, linscale=0.25, vmin=0, vmax=most)
    ticks = sorted({0, 1, most, *(10**power for power in range(10) if 1.5 * 10**power < most)})
    side = 4.5 + 0.35 * min(len(classes), _MAX_NAMED)
    with _figure(path, side + 1, side) as figure:
        axes = figure.subplots()
        image = axes.imshow(counts, "Blues", norm=scale, interpolation="nearest")
        bar = figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), ticks=ticks, format="{x:,.0f}")
        bar.set_label("count")
        bar.minorticks_off()
        axes.set(xlabel="detected as", ylabel="labelled as", title=f"Confidence {confidence:.3g}, IoU 0.5")
        if len(classes) <= _MAX_NAMED:
            names = [*(name[:_MAX_NAME] for name in classes), "background"]
            axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
            axes.set_yticks(range(len(names)), names)
            for row, column in np.argwhere(counts):
                ink = "white" if scale(counts[row, column]) > 0.6 else "black"
                axes.text(column, row, str(counts[row, column]), color=ink, size=8, ha="center", va="center")


def _plot_classes(axes: Axes, matches: Matches, x: np.ndarray, lines: Mapping[str, np.ndarray]) -> None:
    for label, name in enumerate(matches.classes):
        if name in lines:
            # The space keeps a name that starts with an underscore in the legend.
            text = f" {name[:_MAX_NAME]}" if len(lines) <= _MAX_NAMED else None
            style = ("-", "--", ":")[label // 8 % 3]
            axes.plot(x, lines[name], style, color=np.array(colour(label)) / 300, linewidth=1.2, label=text)
    if len(lines) > 1:
        axes.plot(x, np.mean(list(lines.values()), axis=0), color="black", linewidth=2.5, label=" mean")
    if lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, labelspacing=0.3, frameon=False)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
