"""DOTA Task1 results: a file per class, with one `image score x1 y1 x2 y2 x3 y3 x4 y4` per line, in pixels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

_MAX_NAME_BYTES = 200  # file systems allow 255


def write_task1(
    folder: str | Path, classes: Sequence[str], detections: Iterable[tuple[str, ArrayLike, ArrayLike, ArrayLike]]
) -> None:
    """Write a file for every class, from each image's name, polygons (N, 4, 2), scores (N,) and labels (N,)."""
    lines: list[list[str]] = [[] for _ in classes]
    for name, polygons, scores, labels in detections:
        rows = np.asarray(polygons).reshape(-1, 8).tolist()
        for row, score, label in zip(rows, np.asarray(scores).tolist(), np.asarray(labels).tolist(), strict=True):
            lines[label].append(f"{name} {score:.6f} {' '.join(f'{value:.2f}' for value in row)}\n")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for stale in Path(folder).glob("Task1_*.txt"):  # another model's classes would be scored with these
        stale.unlink()
    for file_name, found in zip(_file_names(classes), lines, strict=True):
        # An image's name keeps its bytes even where they are not UTF-8.
        Path(folder, file_name).write_bytes("".join(found).encode(errors="surrogateescape"))


def _file_names(classes: Sequence[str]) -> list[str]:
    """`Task1_<class>.txt`, percent-encoded where unsafe, and distinct even on a file system that ignores case."""
    names, taken = [], set()
    for index, name in enumerate(classes):
        safe = re.sub(r"[^\w .-]", lambda match: quote(match[0], safe=""), name).replace("~", "%7E")
        short = safe.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        key = unicodedata.normalize("NFC", short).casefold()
        names.append(f"Task1_{short}~{index}.txt" if key in taken else f"Task1_{short}.txt")
        taken.add(key)
    return names
