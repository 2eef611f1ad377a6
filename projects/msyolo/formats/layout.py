"""Where a dataset's files lie: images paired with label files, and sorted into splits."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msyolo.errors import UserError
from msyolo.formats.images import IMAGE_SUFFIXES
from msyolo.formats.labels import Label

SPLIT_NAMES = {
    "train": ("train",),
    "val": ("val", "valid", "validation"),
    "test": ("test",),
    "trainval": ("trainval",),
}


class Entry(NamedTuple):
    name: str
    image: Path
    label_file: Path | None


@dataclass
class Layout:
    """What a format finds in a folder, before any image or label file is opened.

    Attributes:
        parse: Reads a label file, given its image's width and height.
        classes: Empty where only the label files tell.
        held_out: Whether the splits come from `hold_out`, not from the dataset.
    """

    splits: dict[str, list[Entry]]
    parse: Callable[[Path, int, int], list[Label]]
    classes: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    held_out: bool = False


def children(folder: Path | None) -> list[Path]:
    """A folder's contents in sorted order, without hidden files such as the `._*` twins that macOS writes."""
    if folder is None or not folder.is_dir():
        return []
    return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith((".", "__MACOSX"))]


def child(folder: Path | None, *names: str) -> Path | None:
    """The first of `names` that the folder holds, in any letter case."""
    found = {path.name.casefold(): path for path in children(folder)}
    return next((found[name.casefold()] for name in names if name.casefold() in found), None)


def files_by_stem(folder: Path | None, suffixes: Sequence[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in children(folder):
        if path.suffix.lower() in suffixes and files.setdefault(path.stem, path) != path:
            raise UserError(f"{files[path.stem]} and {path.name} differ only in their endings. Rename or remove one.")
    return files


def pair(images: Path | None, labels: Path | None) -> list[Entry]:
    """Each image with the text file of the same stem, if any; then likewise in the subfolders that both have."""
    image_files = files_by_stem(images, IMAGE_SUFFIXES)
    label_files = files_by_stem(labels, (".txt",))
    for stem, path in label_files.items():
        if stem not in image_files and stem.casefold() not in ("classes", "readme"):
            raise UserError(f"{path}: {missing_image(stem, [images] if images else [])} Add it, or remove this file.")
    entries = [Entry(stem, image, label_files.get(stem)) for stem, image in image_files.items()]
    for inner in children(labels):
        if images and inner.stem not in label_files and (images / inner.name).is_dir():
            entries += pair(images / inner.name, inner)
    return entries


def missing_image(stem: str, folders: Sequence[Path]) -> str:
    place = " or ".join(map(str, folders)) or "the dataset"
    return f"there is no image named {stem!r} ({', '.join(IMAGE_SUFFIXES)}) in {place}."


def split_folders(root: Path, *label_names: str) -> dict[str, tuple[Path | None, Path | None]]:
    """Each split's image and label folders, laid out as `train/images` or as `images/train`."""
    found = {}
    for split, names in SPLIT_NAMES.items():
        outer = child(root, *names)
        folders = child(outer, "images"), child(outer, *label_names)
        if not any(folders):
            folders = child(child(root, "images"), *names), child(child(root, *label_names), *names)
        if any(folders):
            found[split] = folders
    return found


def has_label_folder(root: Path, *label_names: str) -> bool:
    beside_images = child(root, "images") and child(root, *label_names)
    return bool(beside_images) or any(labels for _, labels in split_folders(root, *label_names).values())


def loose_image_notes(root: Path) -> list[str]:
    """For a dataset with split folders, a warning of the images that lie in none."""
    loose = files_by_stem(child(root, "images"), IMAGE_SUFFIXES)
    return [f"Images that lie directly in images/ are in no split, and are left out ({len(loose)})."] if loose else []


def hold_out(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    return {"train": [entry for i, entry in enumerate(entries, 1) if i % 5], "test": list(entries[4::5])}
