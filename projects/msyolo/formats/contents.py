"""Reading each image's header and label file, which is most of the cost of opening a dataset."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from msyolo.formats.discovery.layout import ImageFiles, Parse, Size
from msyolo.formats.labels import Label, are_fractions
from msyolo.formats.problems import Problems
from msyolo.imagery.images import image_size


class Content(NamedTuple):
    size: Size
    polygons: NDArray[np.float32]  # (N, 4, 2)
    kinds: tuple[str | int, ...]
    difficult: tuple[bool, ...]
    lines: tuple[int, ...]


def read_content(item: ImageFiles, parse: Parse, problems: Problems) -> Content | None:
    """None where the image is unreadable. Its label file is parsed even then, so that one pass finds every problem."""
    _, image, path = item
    size = problems.attempt(image, image_size, image)
    found = (path and problems.attempt(path, parse, path, image, size, problems)) or []
    if size is None:
        return None
    labels = _usable(found, image, path, problems) if path and found else []
    kinds, corners, difficult, lines = zip(*labels, strict=True) if labels else ((),) * 4
    return Content(size, np.array(corners, np.float32).reshape(-1, 4, 2), kinds, difficult, lines)


def _usable(labels: list[Label], image: Path, path: Path, problems: Problems) -> list[Label]:
    if all(are_fractions(label.corners) for label in labels):
        problems.error(path, labels[0].line, f"the boxes of {image.name} look normalised, but must be pixels.")
        return []
    for label in (flat := [label for label in labels if not _has_area(label.corners)]):
        message = "the box at ({1:g}, {2:g}) in {0} has no area, so it is left out.".format(image.name, *label.corners)
        problems.warn("Boxes with no area are left out", path, label.line, message)
    return [label for label in labels if _has_area(label.corners)] if flat else labels


def _has_area(corners: Sequence[float]) -> bool:
    """Whether four points lie off one line. Unlike the signed area, this holds for a bow-tie."""
    x, y, ax, ay, bx, by, cx, cy = corners
    ax, ay, bx, by, cx, cy = ax - x, ay - y, bx - x, by - y, cx - x, cy - y
    spread = max(abs(ax * by - ay * bx), abs(ax * cy - ay * cx), abs(bx * cy - by * cx))
    return spread > 0.01 * math.hypot(ax, ay, bx, by, cx, cy)
