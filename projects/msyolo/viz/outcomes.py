"""Hits, misses and false alarms on an image."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from msyolo.scoring.confusion import outcomes
from msyolo.scoring.matching import FALSE_ALARM, HIT, IGNORED
from msyolo.structures import Detections, Truth

from .boxes import MAX_CAPTIONS, canvas, caption, drawable_name, outline, outline_area

_MISS = -1
# They differ in lightness too, for those who cannot tell red from green.
COLOURS = {HIT: (0, 225, 160), _MISS: (255, 235, 0), FALSE_ALARM: (255, 40, 40), IGNORED: (70, 140, 255)}
_LEGEND = {HIT: "hits", _MISS: "misses", FALSE_ALARM: "false alarms", IGNORED: "ignored"}
_PREFIXES = {_MISS: "missed ", FALSE_ALARM: "false "}
_MIN_WIDTH = 440  # that the legend needs


def draw_outcomes(
    image: NDArray[np.uint8],
    truth: Truth,
    found: Detections,
    classes: Sequence[str],
    origin: ArrayLike,
    scale: ArrayLike,
    area: shapely.Geometry | None,
) -> Image.Image:
    """A picture of a BGR `image` with each detection and each missed object, over a legend that counts those in view.

    Boxes are matched in the scene's own pixels. The image shows the scene from `origin` (2,), at `scale`.
    `area` is the ground that is scored, if that is not all.
    """
    kinds, missed = outcomes(truth, found, len(classes))
    texts = [
        f"{drawable_name(classes, label)} {score:.2f}" for label, score in zip(found.labels, found.scores, strict=True)
    ]
    texts += [drawable_name(classes, label) for label in truth.labels[missed]]
    kinds = np.concatenate([kinds, np.full(missed.sum(), _MISS)])
    picture, zoom = canvas(image)
    polygons = (np.concatenate([found.polygons, truth.polygons[missed]]) - origin) * scale * zoom
    seen = np.flatnonzero(((polygons.max(1) > 0) & (polygons.min(1) < picture.size)).all(1))
    pen = ImageDraw.Draw(picture)
    outline_area(pen, area, origin, np.multiply(scale, zoom))
    for row in seen[np.argsort(np.isin(kinds[seen], list(_PREFIXES)), kind="stable")]:  # mistakes lie on top
        outline(pen, polygons[row], COLOURS[kinds[row]])
        if len(seen) <= MAX_CAPTIONS:
            # A miss often lies under a false alarm, so their captions take different sides.
            text = _PREFIXES.get(kinds[row], "") + texts[row]
            caption(pen, polygons[row], text, COLOURS[kinds[row]], below=kinds[row] == _MISS)
    return _with_legend(picture, kinds[seen])


def _with_legend(picture: Image.Image, kinds: np.ndarray) -> Image.Image:
    """Under the picture, where it hides no box."""
    size = max(picture.width // 70, 14)
    page = Image.new("RGB", (max(picture.width, _MIN_WIDTH), picture.height + 2 * size))
    page.paste(picture)
    pen, font, left = ImageDraw.Draw(page), ImageFont.load_default(size), size / 2
    for kind, name in _LEGEND.items():
        if (count := (kinds == kind).sum()) or kind != IGNORED:
            pen.text((left, picture.height + 0.4 * size), text := f"{name}: {count}", COLOURS[kind], font)
            left += pen.textlength(text, font) + 1.5 * size
    return page
