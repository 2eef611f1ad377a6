"""Lists of images, such as `ImageSets/Main/train.txt`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from msyolo.formats.discovery.layout import SPLIT_NAMES, ImageFiles, Splits
from msyolo.formats.discovery.listing import child, stem
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, fold, quote, read_lines
from msyolo.imagery.images import IMAGE_SUFFIXES


def find_lists(folder: Path | None) -> dict[str, Path]:
    """Each split's list in a folder."""
    found = {split: child(folder, *(f"{word}.txt" for word in words)) for split, words in SPLIT_NAMES.items()}
    return {split: path for split, path in found.items() if path}


def listed_splits(lists: dict[str, Path], items: Sequence[ImageFiles], problems: Problems) -> Splits:
    """The items that each split's list names, one a line: by stem, file name or path."""
    by_name = defaultdict(list)
    for item in items:
        by_name[fold(item.name)].append(item)
    for item in [item for found in by_name.values() if found[1:] for item in found]:
        by_name[fold(f"{item.image.parent.name}/{item.name}")].append(item)

    def read(path: Path) -> list[ImageFiles]:
        return problems.each(path, lambda row: _listed_image(by_name, path, *row), read_lines(path))

    splits = {split: problems.attempt(path, read, path) or [] for split, path in lists.items()}
    used = {item for found in splits.values() for item in found}
    for item in items:
        if item not in used:
            message = f"no list in {next(iter(lists.values())).parent} names this image, so it is left out."
            problems.warn("Images that no list names are left out", item.image, None, message)
    return splits


def _listed_image(by_name: Splits, path: Path, line: int, text: str) -> ImageFiles:
    name = text.replace("\\", "/").rpartition("/")[2]
    name = stem(name) if fold(name) not in by_name and name.lower().endswith((*IMAGE_SUFFIXES, ".xml")) else name
    found = by_name.get(fold(name), [])
    if not found:
        raise LineError(path, line, f"there is no image named {quote(name)}. Add it, or remove this line.")
    if found[1:]:
        found = by_name.get(fold(f"{PureWindowsPath(text).parent.name}/{name}"), found)
        found = [item for item in found if item.name == name]
    if len(found) != 1:
        raise LineError(path, line, f"several images are named {quote(name)}. Write the folder too, as in a/{name}.")
    return found[0]
