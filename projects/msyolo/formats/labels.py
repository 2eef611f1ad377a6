"""One labelled object, and the reading of its numbers that all formats share."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from msyolo.formats.text import LineError, quote

MAX_COORDINATE = 1e6
FIRST_PIXEL = 1.5

# Tiling tools write 2 for an object that a seam cuts.
_DIFFICULT = {"0": False, "1": True, "2": True, "false": False, "true": True}


class Label(NamedTuple):
    """An object as its file gives it. `kind` is a class name, or an index where the dataset has no names."""

    kind: str | int
    corners: Sequence[float]  # x1, y1, ..., x4, y4 in pixels
    difficult: bool
    line: int
    upright: Sequence[float] | None = None  # the corners of the upright box, where the file gives one as well


class Ground(NamedTuple):
    """The part of an image that was labelled, in pixels. A parser adds it to the labels if it is not the whole."""

    area: shapely.Geometry


def class_name(value: object, path: Path, line: int) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int) or not str(value).strip():
        raise LineError(path, line, "the object has no class. Give it one, or remove it.")
    return str(value).strip()


def floats(words: Sequence[str]) -> list[float]:
    """The numbers, or nothing if any word is not one."""
    try:
        return list(map(float, words))
    except ValueError:
        return []


def number(word: str, path: Path, line: int) -> float:
    try:
        value = float(word)
    except ValueError:
        raise LineError(path, line, f"expected a number such as 12.5, found {quote(word)}.") from None
    if not abs(value) <= MAX_COORDINATE:  # NaN fails this too
        raise LineError(path, line, f"{quote(word)} is not a finite number within {MAX_COORDINATE:,.0f} of 0.")
    return value


def numbers(words: Sequence[str], path: Path, line: int) -> list[float]:
    return [number(word, path, line) for word in words]


def difficulty(word: str, path: Path, line: int) -> bool:
    if (difficult := _DIFFICULT.get(word.lower().removesuffix(".0"))) is None:
        raise LineError(path, line, f"the difficulty must be 0, 1 or 2, not {quote(word)}.")
    return difficult


def upright_corners(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def turned_corners(cx: float, cy: float, w: float, h: float, angle: float) -> list[float]:
    """The corners of a box turned clockwise on screen by `angle` radians.

    This is `geometry.rbox_to_polygon` for one box, since reading and checking labels must not load torch.
    """
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = (-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)
    return [value for x, y in offsets for value in (cx + x * cos - y * sin, cy + x * sin + y * cos)]


def least_rectangle(points: Any) -> list[float]:
    """The corners of the minimum-area rectangle around x1, y1, x2, y2, ...

    OpenCV finds it: `geometry.polygon_to_rbox` loads torch, and its work is cubic in the points.
    """
    return cv2.boxPoints(cv2.minAreaRect(np.array(points, np.float32).reshape(-1, 2))).ravel().tolist()


def quadrilateral(points: list[float]) -> list[float]:
    """Four corners as they are, with or without the first repeated. Any other outline's least rectangle."""
    return points[:8] if len(points) >= 8 and points[8:] in ([], points[:2]) else least_rectangle(points)


def are_fractions(values: Sequence[float]) -> bool:
    """Whether coordinates look normalised, since no object is labelled inside an image's first pixel."""
    return all(abs(value) < FIRST_PIXEL for value in values) and any(value % 1 for value in values)
