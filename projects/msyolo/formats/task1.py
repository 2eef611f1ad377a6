"""DOTA Task1 results: a file per class, with one `image score x1 y1 x2 y2 x3 y3 x4 y4` per line, in pixels."""

import re
import unicodedata
import zipfile
from array import array
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote as percent_encode
from urllib.parse import unquote

import numpy as np
from numpy.typing import ArrayLike

from msyolo.errors import UserError
from msyolo.formats.atomic import replacing
from msyolo.formats.classes import class_key
from msyolo.formats.images import IMAGE_SUFFIXES
from msyolo.formats.labels import MAX_COORDINATE, LineError, numbers, quote, some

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
        for file_name, found in zip(_file_names(classes), lines, strict=True):
            # An image's name keeps its bytes even where they are not UTF-8.
            partial = files.enter_context(replacing(Path(folder, file_name)))
            partial.write_bytes("".join(found).encode(errors="surrogateescape"))
        for stale in _task1_files(Path(folder)):  # another model's classes would be scored with these
            stale.unlink()


def zip_task1(folder: Path, path: Path) -> None:
    """Pack a folder's Task1 files as DOTA's evaluation server takes them, with no folder inside the archive."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in _task1_files(folder):
            archive.write(file, file.name)


def read_task1(
    folder: str | Path, classes: Sequence[str], images: Sequence[str]
) -> tuple[list[tuple[np.ndarray, np.ndarray, np.ndarray]], list[str]]:
    """Polygons (N, 4, 2), scores (N,) and labels (N,) for each of `images`, in their order; and notes for the user.

    Files match `classes` by name, as labels do. A line may give its image's name with a file ending, and a name that
    is not among `images` is an error.
    """
    files, notes = _class_files(Path(folder).expanduser(), classes)
    indices = {name: index for index, name in enumerate(images)}
    owners, values, labels = array("q"), array("d"), array("q")
    for label, path in sorted(files.items()):
        _read_file(path, indices, owners, values)
        labels.extend([label] * (len(owners) - len(labels)))
    order = np.argsort(owners, kind="stable")
    bounds = np.cumsum(np.bincount(owners, minlength=len(images)))[:-1]
    table = np.asarray(values).reshape(-1, 9)[order]
    columns = table[:, 1:].reshape(-1, 4, 2), table[:, 0], np.asarray(labels)[order]
    polygons, scores, kinds = (np.split(column, bounds) for column in columns)
    return list(zip(polygons, scores, kinds, strict=True)), notes


def _task1_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _FILE.fullmatch(path.name))


def _class_files(folder: Path, classes: Sequence[str]) -> tuple[dict[int, Path], list[str]]:
    """The file of each class that has one, and notes on the classes and files that are left over."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the one that holds Task1_<class>.txt, unpacked if zipped.")
    paths = _task1_files(folder)
    if not paths and (folder / "predictions").is_dir():
        paths = _task1_files(folder / "predictions")
    if not paths:
        raise UserError(f"{folder} holds no Task1_<class>.txt files, such as {_file_names(classes)[0]}.")
    written = {name: label for label, name in enumerate(_file_names(classes))}
    named = {class_key(name): label for label, name in enumerate(classes)}
    files: dict[int, Path] = {}
    strays = []
    for path in paths:
        label = written.get(path.name, named.get(class_key(unquote(path.stem[len("Task1_") :]))))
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


def _read_file(path: Path, images: Mapping[str, int], owners: "array[int]", values: "array[float]") -> None:
    """Append each line's image index to `owners`, and its nine numbers to `values`."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for line, text in enumerate(file, 1):
            if "\0" in text:
                raise LineError(path, line, "this is not UTF-8 text. Save the file as UTF-8.")
            if not (words := text.strip().rsplit(None, 9)):
                continue
            if len(words) < 10:
                raise LineError(
                    path, line, f"expected `image score x1 y1 x2 y2 x3 y3 x4 y4` but found {quote(text.strip())}."
                )
            values.extend(_numbers(words[1:], path, line))
            owners.append(images[words[0]] if words[0] in images else _image_index(words[0], images, path, line))


def _numbers(words: list[str], path: Path, line: int) -> list[float]:
    """As `numbers`, which only has to speak up for a bad line: a file has millions."""
    try:
        values = list(map(float, words))
    except ValueError:
        return numbers(words, path, line)
    return values if sum(map(abs, values)) <= MAX_COORDINATE else numbers(words, path, line)


def _image_index(name: str, images: Mapping[str, int], path: Path, line: int) -> int:
    stem, dot, ending = name.rpartition(".")
    if stem in images and dot + ending.lower() in IMAGE_SUFFIXES:
        return images[stem]
    raise LineError(
        path, line, f"the dataset has no image named {quote(name)}. Its names are such as {some(list(images)[:3])}."
    )


def _file_names(classes: Sequence[str]) -> list[str]:
    """`Task1_<class>.txt`, percent-encoded where unsafe, and distinct even on a file system that ignores case."""
    names, taken = [], set()
    for index, name in enumerate(classes):
        safe = re.sub(r"[^\w .-]", lambda match: percent_encode(match[0], safe=""), name).replace("~", "%7E")
        short = safe.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        key = unicodedata.normalize("NFC", short).casefold()
        names.append(f"Task1_{short}~{index}.txt" if key in taken else f"Task1_{short}.txt")
        taken.add(key)
    return names
