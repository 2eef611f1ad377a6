"""DOTA Task1 results, ours or another tool's. `writers.task1` has the format."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from msyolo.errors import UserError
from msyolo.formats.classes import Classes
from msyolo.formats.labels import MAX_COORDINATE, numbers
from msyolo.formats.text import LineError, quote, some
from msyolo.formats.writers.task1 import file_names, task1_files
from msyolo.imagery.images import IMAGE_SUFFIXES


def read_task1(
    folder: str | Path, classes: Sequence[str], images: Sequence[str], aliases: Mapping[str, str] | None = None
) -> tuple[list[tuple[np.ndarray, np.ndarray, np.ndarray]], list[str]]:
    """Polygons (N, 4, 2), scores (N,) and labels (N,) for each of `images`, in their order; and notes for the user.

    Files match `classes` by name, as labels do. A line may give its image's name with a file ending, or one of the
    `aliases` that stand for those names. Any other name is an error.
    """
    files, notes = _class_files(Path(folder).expanduser(), classes)
    indices = {name: index for index, name in enumerate(images)}
    indices |= {alias: indices[name] for alias, name in (aliases or {}).items()}
    parts = [_read_file(files[label], indices) for label in sorted(files)]
    labels = np.repeat(sorted(files), [len(rows) for _, rows in parts])
    owners, table = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owners, kind="stable")
    bounds = np.cumsum(np.bincount(owners, minlength=len(images)))[:-1]
    columns = table[order, 1:].reshape(-1, 4, 2), table[order, 0], labels[order]
    polygons, scores, kinds = (np.split(column, bounds) for column in columns)
    return list(zip(polygons, scores, kinds, strict=True)), notes


def _class_files(folder: Path, classes: Sequence[str]) -> tuple[dict[int, Path], list[str]]:
    """The file of each class that has one, and notes on the classes and files that are left over."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the one that holds Task1_<class>.txt, unpacked if zipped.")
    paths = task1_files(folder)
    if not paths and (folder / "predictions").is_dir():
        paths = task1_files(folder / "predictions")
    if not paths:
        raise UserError(f"{folder} holds no Task1_<class>.txt files, such as {file_names(classes)[0]}.")
    written = {name: label for label, name in enumerate(file_names(classes))}
    named = Classes(classes)
    files: dict[int, Path] = {}
    strays = []
    for path in paths:
        label = written.get(path.name.replace(" ", "-"), named.find(unquote(path.stem[len("Task1_") :])))
        if label is None:
            strays.append(path)
        elif files.setdefault(label, path) != path:
            raise UserError(f"{files[label]} and {path.name} both hold the class {classes[label]}. Remove one.")
    if not files:
        raise UserError(
            f"No file in {paths[0].parent} names a class of the dataset. "
            f"The files: {some([path.name for path in paths])}. The classes: {some(classes)}."
        )
    notes = []
    if unused := [path.name for path in strays if path.stat().st_size]:
        notes.append(f"Files of classes that the dataset lacks are left out ({len(unused)}): {some(unused)}.")
    if missing := [name for label, name in enumerate(classes) if label not in files]:
        notes.append(f"Classes with no Task1 file have no detections ({len(missing)}): {some(missing)}.")
    return files, notes


def _read_file(path: Path, images: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each detection's image index (N,), and its nine numbers (N, 9)."""
    lines = path.read_text(encoding="utf-8-sig", errors="surrogateescape").split("\n")
    owners = []
    for line, text in enumerate(lines, 1):
        if "\0" in text:
            raise LineError(path, line, "this is not UTF-8 text. Save the file as UTF-8.")
        if len(words := text.strip().rsplit(None, 9)) == 10:
            owners.append(images[words[0]] if words[0] in images else _image_index(words[0], images, path, line))
        elif words:
            problem = f"expected `image score x1 y1 x2 y2 x3 y3 x4 y4` but found {quote(text.strip())}."
            raise LineError(path, line, problem)
    return np.array(owners, np.int64), _numbers(lines, path) if owners else np.zeros((0, 9))


def _numbers(lines: list[str], path: Path) -> np.ndarray:
    """The last nine words (N, 9) of the lines that are not blank. A file has millions, so numpy reads a sound one."""
    with suppress(ValueError):
        table = np.loadtxt(lines, comments=None, usecols=range(-9, 0), ndmin=2)
        if (abs(table) <= MAX_COORDINATE).all():
            return table
    return np.array([numbers(text.split()[-9:], path, line) for line, text in enumerate(lines, 1) if text.strip()])


def _image_index(name: str, images: Mapping[str, int], path: Path, line: int) -> int:
    stem, dot, ending = name.rpartition(".")
    if stem in images and dot + ending.lower() in IMAGE_SUFFIXES:
        return images[stem]
    raise LineError(
        path, line, f"the dataset has no image named {quote(name)}. Its names are such as {some(list(images)[:3])}."
    )
