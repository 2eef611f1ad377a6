"""DOTA Task1 results: a file per class, with one `image score x1 y1 x2 y2 x3 y3 x4 y4` per line, in pixels."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote as percent_encode

import numpy as np
from numpy.typing import ArrayLike

from msyolo.files import replacing
from msyolo.formats.text import fold

_MAX_NAME_BYTES = 200  # file systems allow 255
_FILE = re.compile(r"Task1_(.*)\.txt", re.IGNORECASE)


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
    with ExitStack() as files:  # no earlier result goes until every new file is written
        for file_name, found in zip(file_names(classes), lines, strict=True):
            # An image's name keeps its bytes even where they are not UTF-8.
            partial = files.enter_context(replacing(Path(folder, file_name)))
            partial.write_bytes("".join(found).encode(errors="surrogateescape"))
        for stale in task1_files(Path(folder)):  # another model's classes would be scored with these
            stale.unlink()


def zip_task1(folder: Path, path: Path) -> None:
    """Pack a folder's Task1 files as DOTA's evaluation server takes them, with no folder inside the archive."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in task1_files(folder):
            archive.write(file, file.name)


def task1_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _FILE.fullmatch(path.name))


def file_names(classes: Sequence[str]) -> list[str]:
    """`Task1_<class>.txt`, with DOTA's hyphens for spaces, percent-encoded where unsafe, and distinct in any case."""
    names, taken = [], set()
    for index, name in enumerate(classes):
        safe = re.sub(r"[^\w .-]", lambda match: percent_encode(match[0], safe=""), name).replace("~", "%7E")
        short = safe.replace(" ", "-").encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        key = fold(short)
        names.append(f"Task1_{short}~{index}.txt" if key in taken else f"Task1_{short}.txt")
        taken.add(key)
    return names
