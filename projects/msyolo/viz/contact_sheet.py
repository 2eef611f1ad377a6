"""A page of labelled samples, which shows at a glance whether the labels were read as they were meant."""

import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from msyolo.files import check_outside, lies_in, replacing
from msyolo.formats import Dataset, Sample
from msyolo.formats.check.summary import object_sizes
from msyolo.formats.problems import Problems
from msyolo.imagery.images import open_image

from .boxes import colour, drawable_name, outline, outline_area

_COLUMNS, _ROWS = 4, 3
_CELL, _CAPTION = 480, 22
_MAX_VIEW = 4096
_LEGIBLE = 12  # pixels of a cell that an object needs


def write_contact_sheet(dataset: Dataset, problems: Problems, path: str | Path | None = None) -> Path | None:
    """Draw up to 12 samples into a PNG, and return its path, or None if no labelled image is readable.

    It goes under `work_dirs/` by default, or into a temporary folder where that is inside the dataset or read-only.
    """
    broken = {problem.file for problem in problems.errors}
    picks = _pick([sample for sample in dataset.samples if len(sample.labels) and sample.image not in broken])
    if not picks:
        return None
    target = _place(dataset, path)
    columns, rows = min(len(picks), _COLUMNS), -(-len(picks) // _COLUMNS)
    sheet = Image.new("RGB", (columns * _CELL, rows * (_CELL + _CAPTION)), (32, 32, 32))
    for index, (sample, row) in enumerate(picks):
        where = index % _COLUMNS * _CELL, index // _COLUMNS * (_CELL + _CAPTION)
        sheet.paste(_cell(sample, row, dataset.classes), where)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        sheet.save(partial, "PNG", compress_level=3)
    return target


def _place(dataset: Dataset, path: str | Path | None) -> Path:
    target = Path(path or f"work_dirs/check_data/{dataset.name}.png").expanduser()
    if path is not None:
        check_outside(target, *dataset.folders)
    elif lies_in(target, *dataset.folders) or not os.access(".", os.W_OK):
        return Path(tempfile.mkdtemp(prefix="msyolo-"), target.name)
    return target


def _pick(samples: list[Sample]) -> list[tuple[Sample, int]]:
    """Samples, each with an object to show: one for each class from the rarest, and then an even spread."""
    examples = {label: (sample, row) for sample in samples for row, label in enumerate(sample.labels.tolist())}
    counts = Counter(label for sample in samples for label in sample.labels.tolist())
    wanted = [examples[label] for label, _ in reversed(counts.most_common())]
    wanted += [(sample, 0) for sample in samples[:: max(len(samples) // (_COLUMNS * _ROWS), 1)]]
    picks: dict[Sample, int] = {}
    for sample, row in wanted:
        picks.setdefault(sample, row)
    return list(picks.items())[: _COLUMNS * _ROWS]


def _view(sample: Sample, row: int) -> tuple[int, int, int, int]:
    """The whole image, or the part around one object where that would be too small to see."""
    side = round(np.clip(object_sizes(sample.polygons)[row] * _CELL / _LEGIBLE, 2 * _CELL, _MAX_VIEW))
    size = np.minimum((sample.width, sample.height), side)
    start = np.clip(sample.polygons[row].mean(0) - size / 2, 0, (sample.width, sample.height) - size).astype(int)
    x1, y1, x2, y2 = map(int, [*start, *(start + size)])
    return x1, y1, x2, y2


def _cell(sample: Sample, row: int, classes: tuple[str, ...]) -> Image.Image:
    x1, y1, x2, y2 = view = _view(sample, row)
    with open_image(sample.image) as raster:
        picture = Image.fromarray(raster.read(view)[..., ::-1])
    zoom = (_CELL - 4) / max(picture.size)
    picture = picture.resize((max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    polygons, corners = (sample.polygons - (x1, y1)) * zoom, {}
    for polygon, label, difficult in zip(polygons, sample.labels.tolist(), sample.difficult, strict=True):
        outline(pen, polygon, colour(label), width=1 if difficult else 2)
        if ((polygon.mean(0) > 0) & (polygon.mean(0) < picture.size)).all():
            corners[label] = polygon.min(0).tolist()
    outline_area(pen, sample.area, (x1, y1), zoom)
    for label, (left, top) in corners.items():  # each class is named once, so that crowds stay visible
        name = drawable_name(classes, label)
        where = max(min(left, picture.width - pen.textlength(name, font)), 0), max(top - 17, 0)
        pale = tuple((part + 255) // 2 for part in colour(label))
        pen.text(where, name, pale, font, stroke_width=1, stroke_fill="black")
    cell = Image.new("RGB", (_CELL, _CELL + _CAPTION), (32, 32, 32))
    cell.paste(picture, (2, _CAPTION))
    part = "" if view == (0, 0, sample.width, sample.height) else f", showing x {x1}-{x2}, y {y1}-{y2}"
    caption = f"{ascii(sample.name)[1:-1][:30]}: {sample.width} x {sample.height}{part}"
    ImageDraw.Draw(cell).text((2, 3), caption, "white", font)
    return cell
