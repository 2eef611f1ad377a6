"""Labelled synthetic aerial scenes: small ships, planes and vehicles at every angle, among clutter."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from msyolo.formats.parsers.dota import line_of

SYNTHETIC = "SYNTHETIC scenes, which say nothing about real images"
"""What a table calls this data."""

_FINE = 3
"""Scenes are drawn this many times larger, then shrunk, so edges fall between pixels."""

Outline = list[tuple[float, float]]


class _Kind(NamedTuple):
    lengths: tuple[float, float]  # pixels
    aspects: tuple[float, float]  # length over width
    paints: list[tuple[int, int, int]]  # BGR
    # Each outline is the upper half of a shape that is symmetric about its length, in a box from -1 to 1.
    body: Outline
    detail: Outline


_KINDS = {
    "plane": _Kind(
        (18, 28),
        (1.0, 1.2),
        [(245, 245, 245), (215, 210, 205)],
        [(1, 0.1), (0.45, 0.2), (0, 1), (-0.3, 1), (-0.15, 0.2), (-0.65, 0.15), (-0.8, 0.5), (-1, 0.5)],
        [(0.85, 0.1), (0.65, 0.13)],
    ),
    "ship": _Kind(
        (22, 34),
        (2.6, 3.6),
        [(235, 235, 235), (200, 200, 215), (170, 190, 220)],
        [(1, 0), (0.8, 0.65), (0.5, 1), (-1, 1)],
        [(0.3, 0.45), (-0.6, 0.45)],
    ),
    "vehicle": _Kind(
        (12, 17),
        (1.7, 2.1),
        [(40, 40, 230), (40, 215, 240), (235, 130, 40)],
        [(1, 1), (-1, 1)],
        [(0.5, 0.75), (0.2, 0.75)],
    ),
}
_BOX = [(1.0, 1.0), (-1.0, 1.0)]


def _place(outline: Outline, centre: Any, length: float, width: float, angle: float) -> NDArray[np.float64]:
    points = np.array([*outline, *((x, -y) for x, y in reversed(outline))]) * (length / 2, width / 2)
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) + centre


def _fill(canvas: Any, points: NDArray[np.float64], colour: Any) -> None:
    cv2.fillPoly(canvas, [np.rint(points * _FINE - 0.5).astype(np.int32)], np.clip(colour, 0, 255).tolist())


def _ground(rng: np.random.Generator, size: int) -> Any:
    """Patchy fields or water, with roads, roofs and trees that are not labelled."""
    tone = rng.choice([(70, 100, 80), (85, 110, 125), (105, 75, 45)])
    patches = (tone + rng.normal(0, 14, (6, 6, 1)) + rng.normal(0, 5, (6, 6, 3))).clip(0, 255).astype(np.uint8)
    canvas = cv2.resize(patches, (size * _FINE, size * _FINE), interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(3)):
        road = _place(_BOX, rng.uniform(0, size, 2), 3 * size, rng.uniform(4, 9), rng.uniform(0, np.pi))
        _fill(canvas, road, np.full(3, rng.uniform(90, 135)))
    for _ in range(rng.integers(4)):
        roof = _place(_BOX, rng.uniform(0, size, 2), rng.uniform(8, 24), rng.uniform(8, 16), rng.uniform(0, np.pi))
        _fill(canvas, roof, rng.uniform(70, 140) + rng.normal(0, 10, 3))
    for x, y in rng.integers(0, size * _FINE, (rng.integers(12), 2)).tolist():
        cv2.circle(canvas, (x, y), int(rng.integers(2, 5)) * _FINE, rng.normal((40, 75, 45), 8).tolist(), -1)
    return canvas


def draw_scene(rng: np.random.Generator, size: int) -> tuple[Any, list[tuple[str, NDArray[np.float64]]]]:
    """A BGR image, and each object's class and corners (4, 2). Objects lie inside the image and apart."""
    canvas = _ground(rng, size)
    objects: list[tuple[str, NDArray[np.float64]]] = []
    taken: list[Any] = []
    for name in rng.choice(list(_KINDS), size * size // 400).tolist():
        kind = _KINDS[name]
        length = rng.uniform(*kind.lengths)
        pose = rng.uniform(0, size, 2), length, length / rng.uniform(*kind.aspects), rng.uniform(0, 2 * np.pi)
        corners = _place(_BOX, *pose)
        room = _place([(1.15, 1.15), (-1.15, 1.15)], *pose).astype(np.float32)
        if corners.min() < 0 or corners.max() > size or any(cv2.intersectConvexConvex(room, each)[0] for each in taken):
            continue
        _fill(canvas, _place(kind.body, *pose), rng.choice(kind.paints) + rng.normal(0, 10, 3))
        _fill(canvas, _place(kind.detail, *pose), rng.normal(70, 10, 3))
        objects.append((name, corners))
        taken.append(room)
    image = cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA) + rng.normal(0, 4, (size, size, 3))
    return image.clip(0, 255).astype(np.uint8), objects


def write_scenes(root: Path, counts: dict[str, int], size: int) -> None:
    """Write `counts[split]` scenes for each split, in DOTA's layout."""
    rng = np.random.default_rng(0)
    for split, count in counts.items():
        images, labels = root / split / "images", root / split / "labelTxt"
        images.mkdir(parents=True)
        labels.mkdir()
        for index in range(count):
            image, objects = draw_scene(rng, size)
            lines = [line_of(corners.flat, name, 0) for name, corners in objects]
            (images / f"{split}{index:04}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())
            (labels / f"{split}{index:04}.txt").write_text("".join(lines))
