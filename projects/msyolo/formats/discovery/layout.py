"""What a format finds in a folder: images paired with label files, and sorted into splits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msyolo.formats.labels import Ground, Label
from msyolo.formats.problems import Problems

SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
    "trainval": ("trainval",),
}
UNSPLIT = ""
SPLIT_WORDS = {word: split for split, words in SPLIT_NAMES.items() for word in words}
SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_WORDS)})(?![a-z])")
# As DOTA's kit, MMRotate and Ultralytics name tiles.
TILE_NAME = re.compile(r"(?P<scene>.+)__[\d.]+__\d+___\d+")
OTHER_SIZE = "Labels declare another size than their image has"

Size = tuple[int, int]


class ImageFiles(NamedTuple):
    """An image and its label file, before either is read."""

    name: str
    image: Path
    label_file: Path | None


Splits = dict[str, list[ImageFiles]]
# Reads the objects of an image from its label file. The image's width and height are None where it is unreadable.
Parse = Callable[[Path, Path, Size | None, Problems], Sequence[Label | Ground]]


@dataclass
class Layout:
    """A dataset's files, before any image is opened.

    Attributes:
        splits: By the keys of `SPLIT_NAMES`, or `UNSPLIT`. With that one, the dataset has no split of its own.
        classes: Empty where only the label files tell.
        other_classes: Whether a dataset with none of these `classes` is another one, in the same layout.
        negatives: Background images that need no label file.
        scenes: Whether the images are scenes from a GIS, which are held out by area wherever that suits.
    """

    splits: Splits
    parse: Parse
    classes: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    negatives: Sequence[ImageFiles] = ()
    other_classes: bool = False
    scenes: bool = False


class Source(NamedTuple):
    """One way to read a folder as a dataset.

    Attributes:
        paths: The label folders or files that choose it over the folder's other sources.
        secondary: The number of reasons to prefer another, as `labels/` goes before `labels_old/`. The least wins.
        fills: The folders whose images are all meant for it, whichever path chose it.
    """

    format: str
    folder: Path
    paths: Sequence[Path]
    load: Callable[[Problems], Layout]
    secondary: int = 0
    fills: Sequence[Path] = ()


def split_of(text: str) -> str:
    """The one split that `text` mentions, as `instances_val2017` does, or else `UNSPLIT`."""
    found = {SPLIT_WORDS[word] for word in SPLIT_WORD.findall(text.casefold())}
    return found.pop() if len(found) == 1 else UNSPLIT


def check_size(
    declared: Sequence[object], size: Size | None, image: Path, path: Path, line: int, problems: Problems
) -> None:
    """Compare the width and height that a label file declares with its image's. Some tools declare none, or 0."""
    texts = [str(side).strip().removesuffix(".0") for side in declared]
    if size is None or texts == list(map(str, size)) or not all(text.isdecimal() and text.strip("0") for text in texts):
        return
    problem = "these labels are for a {} x {} image, but {} is {} x {}".format(*texts, image.name, *size)
    if texts[::-1] == list(map(str, size)):
        problem += " when shown upright. Remove the image's EXIF orientation, or correct the declared size."
    else:
        problem += ". If it was resized, give the original. If the boxes fit it, correct the declared size."
    problems.error(path, line, f"{problem} `sizes: ignore` in a dataset's YAML skips this check.", OTHER_SIZE)
