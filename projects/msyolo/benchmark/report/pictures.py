"""Small pictures of the same views of the scored images, for the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from msyolo.defaults import SCORE_THR
from msyolo.imagery.images import open_image
from msyolo.structures import Detections, Truth
from msyolo.tiling.tileset import Scene
from msyolo.viz.boxes import draw_detections, save_jpeg
from msyolo.viz.outcomes import draw_outcomes

_SIDE, _WHOLE_UP_TO, _WINDOW = 512, 2048, 1024


def _view(scene: Scene) -> tuple[np.ndarray, np.ndarray, float]:
    """Pixels that show some of a scene's objects, their origin (2,) in the scene, and their scale against it."""
    sample = scene.sample
    if scene.tiles:  # the scene's own file may be gone
        tile = max(scene.tiles, key=lambda each: len(each.labels))
        with open_image(tile.image) as image:
            return image.read(), np.array(scene.tiles[tile].window[:2]), scene.tiles[tile].scale
    size = np.array([sample.width, sample.height])
    window = size if size.max() <= _WHOLE_UP_TO else np.minimum(size, _WINDOW)
    origin = (sample.polygons[0].mean(0) - window / 2).clip(0, size - window).astype(int)
    with open_image(sample.image) as image:
        return image.read([*origin, *(origin + window)]), origin, 1


def _small_view(scene: Scene) -> tuple[np.ndarray, np.ndarray, float]:
    pixels, origin, scale = _view(scene)
    ratio = _SIDE / max(pixels.shape)
    size = [max(round(side * ratio), 1) for side in pixels.shape[1::-1]]
    small: Any = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if ratio < 1 else cv2.INTER_CUBIC)
    return small, origin, scale * ratio


def draw_labels(scene: Scene, classes: Sequence[str], path: Path) -> None:
    """Save a JPEG of a scene that has objects."""
    pixels, origin, scale = _small_view(scene)
    objects = Detections(
        (scene.sample.polygons - origin) * scale, np.ones(len(scene.sample.labels)), scene.sample.labels
    )
    seen = ((objects.polygons.max(1) > 0) & (objects.polygons.min(1) < pixels.shape[1::-1])).all(1)
    save_jpeg(draw_detections(pixels, objects.take(seen), classes), path)


def draw(scene: Scene, truth: Truth, found: Detections, classes: Sequence[str], path: Path) -> None:
    """Save a JPEG of the same view, with the hits, misses and false alarms."""
    pixels, origin, scale = _small_view(scene)
    picture = draw_outcomes(
        pixels, truth, found.take(found.scores >= SCORE_THR), classes, origin, scale, scene.sample.area
    )
    save_jpeg(picture, path)
