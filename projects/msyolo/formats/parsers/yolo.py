"""YOLO text labels, upright or oriented. SAR-Airport-1.0 (624 Sentinel-1 images, one unnamed class) comes this way.

Each line is `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...`, as fractions of the image's sides.
"""

import math
from collections.abc import Sequence
from pathlib import Path

from msyolo.formats.discovery.layout import Size
from msyolo.formats.labels import Label, floats, numbers, quadrilateral, upright_corners
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_lines

MAX_CLASSES = 10_000

POSE = "these are pose labels, whose keypoints are no corners. Keep only the first five numbers of each line."


def parse(
    path: Path,
    image: Path,
    size: Size | None,
    problems: Problems,
    classes: Sequence[str] = (),
    count: int | None = None,
) -> list[Label]:
    rows, count = list(read_lines(path)), len(classes) or count or MAX_CLASSES
    if 2 * len(poses := [line for line, text in rows if _is_pose(floats(text.split()[1:]))]) > len(rows):
        raise LineError(path, poses[0], POSE)
    return problems.each(path, lambda row: _label(path, *row, size or (1, 1), classes, count), rows)


def _is_pose(values: list[float]) -> bool:
    """Whether these are a box and keypoints inside it. Read as an outline, the box's size would be a far spike."""
    if len(values) < 8:
        return False
    x, y, w, h, *rest = values
    flagged = len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}
    step = 3 if flagged else 2
    points = [point for point in zip(rest[::step], rest[1::step], strict=False) if any(point)]
    if not all(abs(px - x) <= 0.55 * w and abs(py - y) <= 0.55 * h for px, py in points):
        return False
    reach = max((math.dist(point, (x, y)) for point in points), default=0)
    return (flagged and 2 in rest) or math.dist((w, h), (x, y)) > 1.5 * reach


def _label(path: Path, line: int, text: str, size: Size, classes: Sequence[str], count: int) -> Label:
    words = text.split()
    if len(words) < 5 or len(words) % 2 == 0:
        problem = f"expected `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...` but found {quote(text)}."
        raise LineError(path, line, problem + " If this is DOTA text, name the folder labelTxt." * (len(words) == 10))
    index, *values = numbers(words, path, line)
    if not all(-1 <= value <= 2 for value in values):
        raise LineError(path, line, f"{quote(text)} looks like pixels, but YOLO labels are fractions from 0 to 1.")
    if index % 1 or not 0 <= index < count:
        known = f"{len(classes) - 1}: {', '.join(classes)}" if classes else count - 1
        raise LineError(path, line, f"unknown class {words[0]}. The classes are 0 to {known}.")
    if len(values) == 4:
        x, y, w, h = values
        if w < 0 or h < 0:
            raise LineError(path, line, f"the width or height in {quote(text)} is negative.")
        values = upright_corners(x - w / 2, y - h / 2, x + w / 2, y + h / 2)
    corners = quadrilateral([value * size[index % 2] for index, value in enumerate(values)])
    return Label(classes[int(index)] if classes else int(index), corners, False, line)
