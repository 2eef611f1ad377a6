"""Reading each image's header and label file, which is most of the cost of opening a dataset."""

import math
import multiprocessing
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from msyolo.formats.discovery.layout import Entry, Layout, Size
from msyolo.formats.labels import Label, are_fractions
from msyolo.formats.problems import Problems
from msyolo.imagery.images import image_size

_CHUNK = 1000


class Content(NamedTuple):
    size: Size
    polygons: NDArray[np.float32]  # (N, 4, 2)
    kinds: tuple[str | int, ...]
    difficult: tuple[bool, ...]
    lines: tuple[int, ...]


_inherited: list[Any] = []  # the entries and the layout, in a forked reader


def read_contents(entries: Sequence[Entry], layout: Layout, problems: Problems) -> dict[Entry, Content]:
    """The content of each entry whose image is readable.

    Parsing holds the interpreter's lock, so a large dataset is shared among forked processes.
    """
    job = entries, layout
    starts = range(0, len(entries), _CHUNK)
    workers = min(len(os.sched_getaffinity(0)), len(starts) // 2, 8) if sys.platform == "linux" else 1
    if workers < 2 or multiprocessing.current_process().daemon:
        chunks = [_read_chunk(start, job) for start in starts]
    else:
        # A layout may hold a whole COCO file and closures. A fork inherits them, where a task would pickle them.
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherited.extend, (job,)) as pool:
            chunks = list(pool.map(_read_chunk, starts))
    contents = []
    for read, found in chunks:
        contents += read
        problems += found
    return {entry: content for entry, content in zip(entries, contents, strict=True) if content}


def _read_chunk(start: int, job: Sequence[Any] = _inherited) -> tuple[list[Content | None], Problems]:
    entries, layout = job
    problems = Problems()
    return [_read(entry, layout, problems) for entry in entries[start : start + _CHUNK]], problems


def _read(entry: Entry, layout: Layout, problems: Problems) -> Content | None:
    _, image, path = entry
    size = problems.attempt(image, image_size, image)
    found = (path and problems.attempt(path, layout.parse, path, image, size, problems)) or []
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
