"""Pairing images with the label files of the same stem, and reading lists of images."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from msyolo.formats.images import IMAGE_SUFFIXES
from msyolo.formats.labels import LineError, fold, quote, read_lines
from msyolo.formats.layout import SPLIT_NAMES, Entry
from msyolo.formats.listing import files_beside_images, files_under, names, stem, subfolders
from msyolo.formats.problems import Problems

_NOT_LABELS = {"classes", "labels", "readme", "license", *(name for words in SPLIT_NAMES.values() for name in words)}


def is_label_name(name: str) -> bool:
    """False for the other text files that lie among labels, such as `classes.txt` and `README.roboflow.txt`."""
    return name.partition(".")[0].casefold() not in _NOT_LABELS


def pair(
    images: Sequence[Path], labels: Path | None, suffix: str, problems: Problems, listed: bool = False
) -> list[Entry]:
    """Each image with its label file, if any; then likewise in the subfolders that both sides have.

    A label file with no image is an error, unless lists say which files count or it may be a stray among the images.
    """
    image_files = _by_stem(images, IMAGE_SUFFIXES, problems)
    label_files = _by_stem([labels] if labels else [], suffix, problems)
    # Windows and macOS pair a.txt with A.jpg, so such data exists.
    loose = {fold(name): path for name, path in label_files.items() if name not in image_files}
    entries = [
        Entry(name, image, label_files.get(name) or loose.pop(fold(name), None)) for name, image in image_files.items()
    ]
    beside = labels in images
    for path in loose.values():
        if is_label_name(path.name):
            problem = f"there is no image named {quote(path.stem)} in {' or '.join(map(str, images)) or 'the dataset'}."
            if listed or beside:
                problems.warn("Label files with no image are left out", path, None, f"{problem} It is left out.")
            else:
                problems.error(path, None, f"{problem} Add it, or remove this file.")

    twins = subfolders(labels)
    inner_images = [found for folder in images for found in subfolders(folder).items()]
    for name, inner in inner_images:
        if name in twins and (not beside or any(files_beside_images(inner, suffix))):
            entries += pair([inner], twins[name], suffix, problems, listed)
        elif any(files_under(inner, IMAGE_SUFFIXES)):
            leave_out(inner, "this folder of images has no folder of labels", problems)
    for name in sorted(twins.keys() - dict(inner_images).keys()):
        if any(files_under(twins[name], suffix)):
            leave_out(twins[name], "this folder of labels has no folder of images", problems)
    return entries


def leave_out(path: Path, reason: str, problems: Problems) -> None:
    problems.warn("Some files or folders are left out", path, None, f"{reason}, so it is left out.")


def _by_stem(folders: Sequence[Path], suffixes: str | tuple[str, ...], problems: Problems) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for folder in folders:
        here: dict[str, str] = {}
        for name in names(folder, suffixes):
            if (other := here.setdefault(stem(name), name)) != name:
                problems.error(folder / name, None, f"{other} and {name} differ only in their endings. Remove one.")
        files |= {key: folder / name for key, name in here.items()}
    return files


def listed_splits(lists: dict[str, Path], entries: Sequence[Entry], problems: Problems) -> dict[str, list[Entry]]:
    """The entries that each split's list names, one a line: by stem, file name or path."""
    by_name = defaultdict(list)
    for entry in entries:
        by_name[fold(entry.name)].append(entry)
    for entry in [entry for found in by_name.values() if found[1:] for entry in found]:
        by_name[fold(f"{entry.image.parent.name}/{entry.name}")].append(entry)

    def read(path: Path) -> list[Entry]:
        return problems.each(path, lambda row: _listed_entry(by_name, path, *row), read_lines(path))

    splits = {split: problems.attempt(path, read, path) or [] for split, path in lists.items()}
    used = {entry for found in splits.values() for entry in found}
    for entry in entries:
        if entry not in used:
            message = f"no list in {next(iter(lists.values())).parent} names this image, so it is left out."
            problems.warn("Images that no list names are left out", entry.image, None, message)
    return splits


def _listed_entry(by_name: dict[str, list[Entry]], path: Path, line: int, text: str) -> Entry:
    name = text.replace("\\", "/").rpartition("/")[2]
    name = stem(name) if fold(name) not in by_name and name.lower().endswith((*IMAGE_SUFFIXES, ".xml")) else name
    found = by_name.get(fold(name), [])
    if not found:
        raise LineError(path, line, f"there is no image named {quote(name)}. Add it, or remove this line.")
    if found[1:]:
        found = by_name.get(fold(f"{PureWindowsPath(text).parent.name}/{name}"), found)
        found = [entry for entry in found if entry.name == name]
    if len(found) != 1:
        raise LineError(path, line, f"several images are named {quote(name)}. Write the folder too, as in a/{name}.")
    return found[0]
