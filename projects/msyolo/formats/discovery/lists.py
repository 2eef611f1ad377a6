"""Lists of images, such as `ImageSets/Main/train.txt`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from msyolo.formats.discovery.layout import Entry
from msyolo.formats.discovery.listing import child, stem
from msyolo.formats.discovery.split_names import SPLIT_NAMES
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, fold, quote, read_lines
from msyolo.imagery.images import IMAGE_SUFFIXES


def find_lists(folder: Path | None) -> dict[str, Path]:
    """Each split's list in a folder."""
    found = {split: child(folder, *(f"{word}.txt" for word in words)) for split, words in SPLIT_NAMES.items()}
    return {split: path for split, path in found.items() if path}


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
