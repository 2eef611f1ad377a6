"""The arrangements of folders that all formats with one label file per image share.

    images/ and labels/                    with no split, or with lists such as ImageSets/Main/train.txt
    train/images/ and train/labels/
    images/train/ and labels/train/

In each, the label files may also lie beside the images.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msyolo.formats.discovery.layout import SPLIT_NAMES, UNSPLIT, Layout, Parse, Source, Splits
from msyolo.formats.discovery.listing import files_beside_images, files_under, first, names, subfolders
from msyolo.formats.discovery.lists import find_lists, listed_splits
from msyolo.formats.discovery.pairing import is_label_name, pair
from msyolo.formats.discovery.years import splits_by_year
from msyolo.formats.problems import Problems
from msyolo.imagery.images import IMAGE_SUFFIXES

IMAGE_FOLDERS = ("images", "jpegimages", "allimages", "image", "imgs", "img")
LABEL_FOLDER = re.compile(r"(labels?|labeltxt|labelxml|annfiles|annotations?|anns?|xmls?)(?P<variant>[-_ .].*)?")

_EXAMPLES = 20


class Folders(NamedTuple):
    """Each split's image folders and its label folder. The lists of images, if any, are under `root`."""

    root: Path
    suffix: str
    pairs: dict[str, tuple[Sequence[Path], Path | None]]

    @property
    def labels(self) -> list[Path]:
        return [labels for _, labels in self.pairs.values() if labels]

    @property
    def beside(self) -> bool:
        return any(labels in images for images, labels in self.pairs.values())

    def examples(self) -> Iterator[Path]:
        """The first few label files, which show their format."""
        find = files_beside_images if self.beside else files_under
        paths = (path for labels in self.labels for path in find(labels, self.suffix) if is_label_name(path.name))
        return islice(paths, _EXAMPLES)

    def splits(self, problems: Problems) -> Splits:
        lists = next(filter(None, map(find_lists, self._list_folders())), {})
        found = {split: pair(*both, self.suffix, problems, bool(lists)) for split, both in self.pairs.items()}
        if lists:
            return listed_splits(lists, [item for items in found.values() for item in items], problems)
        if UNSPLIT in found:
            return splits_by_year(self.root, self._list_folders(), found[UNSPLIT], problems)
        return found

    def source(self, format_name: str, parse: Parse, classes: Sequence[str] = ()) -> Source:
        return self.loaded_by(format_name, lambda found: Layout(self.splits(found), parse, classes))

    def loaded_by(self, format_name: str, load: Callable[[Problems], Layout]) -> Source:
        paths = list(self.examples()) if self.beside else self.labels[:1]
        match = None if self.beside else LABEL_FOLDER.fullmatch(self.label_name.casefold())
        secondary = bool(match and match["variant"])
        return Source(format_name, self.root, paths, load, secondary, fills=[self.root])

    @property
    def label_name(self) -> str:
        """The name that sets these label folders apart, such as `labels` for `labels/train`."""
        parts = self.labels[0].relative_to(self.root).parts
        return next((part for part in parts if LABEL_FOLDER.fullmatch(part.casefold())), "labels")

    def _list_folders(self) -> list[Path | None]:
        sets = subfolders(self.root).get("imagesets")
        return [subfolders(sets or self.root).get("main"), sets, self.root if UNSPLIT in self.pairs else None]


def image_folders(root: Path) -> dict[str, Path]:
    """The folder that holds each split's images, and under `UNSPLIT` that of the dataset as a whole."""
    beside = {split: path for split, path in _outer(root).items() if names(path, IMAGE_SUFFIXES)}
    return beside | _by_split(_levels(root), IMAGE_FOLDERS)


def label_folders(root: Path) -> list[dict[str, Path]]:
    """Likewise, for each name of a label folder that occurs."""
    levels = _levels(root)
    kinds = sorted({name for level in levels.values() for name in level if LABEL_FOLDER.fullmatch(name)})
    return [_label_folders(_by_split(levels, [name])) for name in kinds]


def _outer(root: Path) -> dict[str, Path]:
    top = subfolders(root)
    return {UNSPLIT: root} | {split: path for split, words in SPLIT_NAMES.items() if (path := first(top, words))}


def _levels(root: Path) -> dict[str, dict[str, Path]]:
    return {split: subfolders(path) for split, path in _outer(root).items()}


def find_folders(root: Path, suffix: str) -> list[Folders]:
    """Every arrangement under `root` that holds label files with this suffix."""
    if not (images := image_folders(root)):
        return []
    choices = label_folders(root)
    choices.append({split: path for split, path in images.items() if any(files_beside_images(path, suffix))})
    found = []
    for labels in filter(None, choices):
        splits = [split for split in SPLIT_NAMES if split in images | labels] if set(labels) - {UNSPLIT} else [UNSPLIT]
        pairs = {split: ([images[split]] if split in images else [], labels.get(split)) for split in splits}
        found.append(Folders(root, suffix, dict(pairs)))
    return [folders for folders in found if any(folders.examples())]


def _by_split(levels: dict[str, dict[str, Path]], wanted: Sequence[str]) -> dict[str, Path]:
    """The `wanted` folder of each split, as `train/images` or `images/train`, and of the dataset as a whole."""
    inner = subfolders(first(levels[UNSPLIT], wanted))
    found = {
        split: first(levels.get(split, {}), wanted) or first(inner, SPLIT_NAMES.get(split, ()))
        for split in (UNSPLIT, *SPLIT_NAMES)
    }
    return {split: path for split, path in found.items() if path}


def _label_folders(found: dict[str, Path]) -> dict[str, Path]:
    """DOTA's download unpacks to `labelTxt-v1.0/labelTxt`. A folder that holds `images` is a dataset of its own."""
    inner = {split: subfolders(path) for split, path in found.items()}
    return {split: inner[split].get("labeltxt", path) for split, path in found.items() if "images" not in inner[split]}
