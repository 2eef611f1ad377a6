"""Boxes on images."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from msyolo.scoring import Detections

_MIN_SIDE = 512


def _colour(label: int) -> tuple[int, ...]:
    """Golden-ratio steps of hue keep any number of classes apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((0.16 + 0.618 * label) % 1, 0.8, 1))


def draw_detections(image: NDArray[np.uint8], detections: Detections, classes: Sequence[str]) -> Image.Image:
    """A picture of a BGR `image` with each box, its class and its score. A small image is enlarged to fit the text."""
    height, width = image.shape[:2]
    zoom = math.ceil(_MIN_SIDE / max(height, width))
    picture = Image.fromarray(image[..., ::-1]).resize((width * zoom, height * zoom), Image.Resampling.BICUBIC)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(12)
    for polygon, score, label in zip(detections.polygons * zoom, detections.scores, detections.labels, strict=True):
        pen.line([*polygon.flatten().tolist(), *polygon[0].tolist()], _colour(label), width=2)
        left, top = polygon.min(0).tolist()
        where = max(left, 0), max(top - 14, 0)
        pen.text(where, f"{classes[label]} {score:.2f}", _colour(label), font, stroke_width=1, stroke_fill="black")
    return picture
