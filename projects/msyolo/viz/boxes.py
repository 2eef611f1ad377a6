"""Boxes on images."""

import colorsys
import math
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from msyolo.structures import Detections

MAX_CAPTIONS = 30
_MIN_SIDE = 512


def colour(label: int) -> tuple[int, ...]:
    """Golden-ratio steps of hue keep any number of classes apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((0.16 + 0.618 * label) % 1, 0.8, 1))


def save_jpeg(picture: Image.Image, file: Path | IO[bytes]) -> None:
    picture.save(file, "JPEG", quality=92, subsampling=0)  # thin lines keep their colour


def outline(pen: ImageDraw.ImageDraw, polygon: np.ndarray, ink: tuple[int, ...], width: int = 2) -> None:
    pen.line([*polygon.flatten().tolist(), *polygon[0].tolist()], ink, width)


def caption(
    pen: ImageDraw.ImageDraw, polygon: np.ndarray, text: str, ink: tuple[int, ...], below: bool = False
) -> None:
    left, top = polygon.min(0).tolist()
    where = max(left, 0), max(polygon[:, 1].max() if below else top - 14, 0)
    pen.text(where, text, ink, ImageFont.load_default(12), stroke_width=1, stroke_fill="black")


def outline_area(pen: ImageDraw.ImageDraw, area: shapely.Geometry | None, origin: ArrayLike, scale: ArrayLike) -> None:
    """The edge of the ground that counts, on a picture that shows its scene from `origin` at `scale`."""
    for ring in shapely.get_rings(shapely.get_parts(area)) if area else ():
        pen.line(((shapely.get_coordinates(ring) - origin) * scale).ravel().tolist(), "white", 2)


def canvas(image: NDArray[np.uint8]) -> tuple[Image.Image, int]:
    """A BGR image to draw on, and the factor by which a small one was enlarged to fit the text."""
    height, width = image.shape[:2]
    zoom = math.ceil(_MIN_SIDE / max(height, width))
    return Image.fromarray(image[..., ::-1]).resize((width * zoom, height * zoom), Image.Resampling.BICUBIC), zoom


def drawable_name(classes: Sequence[str], label: int) -> str:
    """Pillow's font has only Latin letters, so a class in another script goes by its number."""
    return classes[label][:40] if classes[label].isascii() else f"class {label}"


def draw_detections(image: NDArray[np.uint8], detections: Detections, classes: Sequence[str]) -> Image.Image:
    """A picture of a BGR `image` with each box, its class and its score.

    Where captions would hide the boxes, a legend with each class's count takes their place.
    """
    picture, zoom = canvas(image)
    pen = ImageDraw.Draw(picture)
    crowded = len(detections.scores) > MAX_CAPTIONS
    for polygon, score, label in zip(detections.polygons * zoom, detections.scores, detections.labels, strict=True):
        outline(pen, polygon, colour(label))
        if not crowded:
            caption(pen, polygon, f"{drawable_name(classes, label)} {score:.2f}", colour(label))
    if crowded:
        _draw_legend(pen, np.bincount(detections.labels), classes, max(max(picture.size) // 70, 14))
    return picture


def _draw_legend(pen: ImageDraw.ImageDraw, counts: np.ndarray, classes: Sequence[str], size: int) -> None:
    font = ImageFont.load_default(size)
    texts = {label: f"{drawable_name(classes, label)}: {counts[label]}" for label in np.flatnonzero(counts).tolist()}
    width = max(font.getbbox(text)[2] for text in texts.values())
    pen.rectangle((0, 0, width + size, (len(texts) * 1.25 + 0.75) * size), "black")
    for row, (label, text) in enumerate(texts.items()):
        pen.text((size / 2, (row * 1.25 + 0.4) * size), text, colour(label), font)
