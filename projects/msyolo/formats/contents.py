"""Reading each image's header and label file, which is most of the cost of opening a dataset."""

import math
import multiprocessing
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from msyolo.formats.discovery.layout import Entry, Layout, Size
from msyolo.formats.labels import Label, are_fractions
from msyolo.formats.problems import Problems
from msyolo.imagery.jpeg import quick_image_size

# Some file systems keep times to 2 s, so a file younger than this could change again and keep its stamp.
SETTLED_NS = 3 * 10**9
_CHUNK = 1000


class Content(NamedTuple):
    size: Size
    polygons: NDArray[np.float32]  # (N, 4, 2)
    kinds: tuple[str | int, ...]
    difficult: tuple[bool, ...]
    lines: tuple[int, ...]


# Training opens its dataset several times, so the last reading is kept for as long as no file changes.
_last: list[tuple[object, dict[Entry, Content], Problems]] = []
_inherited: list[Any] = []  # the entries and the layout, in a forked reader


def read_contents(
    format_name: str, layout: Layout, entries: Sequence[Entry], began_ns: int, problems: Problems
) -> dict[Entry, Content]:
    """The content of each entry whose image is readable. `began_ns` is a time before the layout was read."""
    stamps, newest = _stamps(entries)
    key = format_name, tuple(layout.classes), entries, stamps
    if not _last or _last[0][0] != key:
        _last.clear()
        contents, found = _read_all(entries, layout)
        if newest < began_ns - SETTLED_NS and not found.errors:
            _last.append((key, contents, found))
    else:
        _, contents, found = _last[0]
    problems += found
    return contents


def _read_all(entries: Sequence[Entry], layout: Layout) -> tuple[dict[Entry, Content], Problems]:
    """Parsing holds the interpreter's lock, so a large dataset is shared among forked processes."""
    job = entries, layout
    starts = range(0, len(entries), _CHUNK)
    workers = min(len(os.sched_getaffinity(0)), len(starts) // 2, 8) if sys.platform == "linux" else 1
    if workers < 2 or multiprocessing.current_process().daemon:
        chunks = [_read_chunk(start, job) for start in starts]
    else:
        # A layout may hold a whole COCO file and closures. A fork inherits them, where a task would pickle them.
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherited.extend, (job,)) as pool:
            chunks = list(pool.map(_read_chunk, starts))
    contents, problems = [], Problems()
    for read, found in chunks:
        contents += read
        problems += found
    return {entry: content for entry, content in zip(entries, contents, strict=True) if content}, problems


def _read_chunk(start: int, job: Sequence[Any] = _inherited) -> tuple[list[Content | None], Problems]:
    entries, layout = job
    problems = Problems()
    return [_read(entry, layout, problems) for entry in entries[start : start + _CHUNK]], problems


def _stamps(entries: Sequence[Entry]) -> tuple[list[tuple[int, ...]], int]:
    """What changes when a file does, and the time of the latest change."""
    paths = (path for entry in entries for path in (entry.image, entry.label_file) if path)
    try:
        states = (path.stat() for path in paths)
        stamps: list[tuple[int, ...]] = [(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino) for s in states]
    except OSError:
        return [], time.time_ns()
    return stamps, max((max(stamp[:2]) for stamp in stamps), default=0)


def _read(entry: Entry, layout: Layout, problems: Problems) -> Content | None:
    size = problems.attempt(entry.image, quick_image_size, entry.image)
    path, labels = entry.label_file, list[Label]()
    if path is not None:
        labels = problems.attempt(path, layout.parse, path, entry.image, size, problems) or []
    if size is None:
        return None
    if path is not None and labels:
        if all(are_fractions(label.corners) for label in labels):
            problems.error(
                path, labels[0].line, f"the boxes of {entry.image.name} look normalised, but must be pixels."
            )
            labels = []
        for label in (flat := [label for label in labels if not _has_area(label.corners)]):
            where = "({:g}, {:g})".format(*label.corners)
            message = f"the box at {where} in {entry.image.name} has no area, so it is left out."
            problems.warn("Boxes with no area are left out", path, label.line, message)
        labels = [label for label in labels if _has_area(label.corners)] if flat else labels
    kinds, corners, difficult, lines = zip(*labels, strict=True) if labels else ((),) * 4
    return Content(size, np.array(corners, np.float32).reshape(-1, 4, 2), kinds, difficult, lines)


def _has_area(corners: Sequence[float]) -> bool:
    """Whether four points lie off one line. Unlike the signed area, this holds for a bow-tie."""
    x, y, ax, ay, bx, by, cx, cy = corners
    ax, ay, bx, by, cx, cy = ax - x, ay - y, bx - x, by - y, cx - x, cy - y
    spread = max(abs(ax * by - ay * bx), abs(ax * cy - ay * cx), abs(bx * cy - by * cx))
    return spread > 0.01 * math.hypot(ax, ay, bx, by, cx, cy)
