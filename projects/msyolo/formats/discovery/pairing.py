"""Pairing images with the label files of the same stem."""

from collections.abc import Sequence
from pathlib import Path

from msyolo.formats.discovery.layout import SPLIT_WORDS, ImageFiles
from msyolo.formats.discovery.listing import files_beside_images, files_under, names, stem, subfolders
from msyolo.formats.problems import Problems
from msyolo.formats.text import fold, quote
from msyolo.imagery.images import IMAGE_SUFFIXES

_NOT_LABELS = {"classes", "labels", "readme", "license", *SPLIT_WORDS}


def is_label_name(name: str) -> bool:
    """False for the other text files that lie among labels, such as `classes.txt` and `README.roboflow.txt`."""
    return name.partition(".")[0].casefold() not in _NOT_LABELS


def pair(
    images: Sequence[Path], labels: Path | None, suffix: str, problems: Problems, listed: bool = False
) -> list[ImageFiles]:
    """Each image with its label file, if any; then likewise in the subfolders that both sides have.

    A label file with no image is an error, unless lists say which files count or it may be a stray among the images.
    """
    image_files = _by_stem(images, IMAGE_SUFFIXES, problems)
    label_files = _by_stem([labels] if labels else [], suffix, problems)
    # Windows and macOS pair a.txt with A.jpg, so such data exists.
    loose = {fold(name): path for name, path in label_files.items() if name not in image_files}
    items = [
        ImageFiles(name, image, label_files.get(name) or loose.pop(fold(name), None))
        for name, image in image_files.items()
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
            items += pair([inner], twins[name], suffix, problems, listed)
        elif any(files_under(inner, IMAGE_SUFFIXES)):
            _leave_out(inner, "this folder of images has no folder of labels", problems)
    for name in sorted(twins.keys() - dict(inner_images).keys()):
        if any(files_under(twins[name], suffix)):
            _leave_out(twins[name], "this folder of labels has no folder of images", problems)
    return items


def _leave_out(path: Path, reason: str, problems: Problems) -> None:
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
