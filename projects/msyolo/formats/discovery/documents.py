"""Formats that label many images in one file, such as COCO's and CVAT's."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msyolo.formats.discovery.coco_files import locate_images
from msyolo.formats.discovery.layout import UNSPLIT, ImageFiles, Layout, Size, Splits
from msyolo.formats.discovery.listing import stem
from msyolo.formats.labels import Label
from msyolo.formats.problems import Problems
from msyolo.formats.text import quote


class Entry(NamedTuple):
    """An image as a file names it, and the way from the image and its size to its objects."""

    name: str
    line: int
    parse: Callable[[Path, Size | None, Problems], list[Label]]
    split: str = UNSPLIT


class Document(NamedTuple):
    entries: list[Entry]
    classes: Sequence[str] = ()

    @classmethod
    def of(cls, labels: Iterable[tuple[str, Label]]) -> Document:
        """For a file that only lists objects, each with its image's name."""
        found = defaultdict(list)
        for name, label in labels:
            found[name].append(label)
        return cls([Entry(name, own[0].line, partial(lambda own, *_: own, own)) for name, own in found.items()])


Read = Callable[[Path, Problems], Document]


def load_documents(
    read: Read, root: Path, files: Iterable[tuple[str, Path, Path | None]], problems: Problems
) -> Layout:
    """Each of `files` is a split, a label file, and its images' folder, or None to look for that under `root`."""
    splits: Splits = {}
    classes: list[str] = []
    entries: dict[tuple[Path, Path], Entry] = {}
    for own_split, path, folder in files:
        document = problems.attempt(path, read, path, problems) or Document([])
        classes += document.classes
        groups = defaultdict(list)
        for entry in sorted(document.entries, key=lambda entry: entry.name):
            groups[own_split or entry.split].append(entry)
        for split, group in groups.items():
            names = [entry.name for entry in group]
            images = problems.attempt(path, locate_images, root, path, split, names, folder) or []
            items = splits.setdefault(split, [])
            for entry, image in zip(group, images, strict=False):
                if not image.is_file():
                    problems.error(path, entry.line, f"there is no image {image}. Add it, or remove it from this file.")
                elif entries.setdefault((path, image), entry) is not entry:
                    problems.error(path, entry.line, f"{quote(entry.name)} is {image}, which another entry names too.")
                else:
                    items.append(ImageFiles(stem(image.name) or image.name, image, path))
    return Layout(splits, lambda path, image, *rest: entries[path, image].parse(image, *rest), classes)
