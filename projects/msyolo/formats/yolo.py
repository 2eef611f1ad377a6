"""YOLO text labels, upright or oriented. SAR-Airport-1.0 (624 Sentinel-1 images, one unnamed class) comes this way.

    images/a.jpg
    labels/a.txt     one `class cx cy w h` or `class x1 y1 ... x4 y4` per line, as fractions of the width and height
    data.yaml        optional: `names`, and folders or lists of images under `train`, `val` and `test`
    classes.txt      optional, also beside the labels: one name per line

Splits that `data.yaml` does not locate are found as `images/train` with `labels/train`, or as `train/images` with
`train/labels`; `valid` means val. Without names, the indices count through the model's classes, or are named 0, 1, ...
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from msyolo.errors import UserError
from msyolo.formats.labels import Label, LineError, numbers, quote, read_lines, read_text, upright_corners
from msyolo.formats.layout import (
    Entry,
    Layout,
    child,
    children,
    files_by_stem,
    has_label_folder,
    hold_out,
    loose_image_notes,
    pair,
    split_folders,
)

EXPECTS = "images/ and labels/"
MAX_CLASSES = 10_000


def find(root: Path) -> Layout | None:
    if not has_label_folder(root, "labels"):
        return None
    folders = split_folders(root, "labels")
    card = _find_card(root)
    settings = _read_card(card) if card else {}
    splits, notes = _declared_splits(card, settings) if card else ({}, [])
    if folders and not splits:
        notes += loose_image_notes(root)
    splits |= {split: pair(*both) for split, both in folders.items() if split not in splits}
    held_out = not splits
    if held_out:
        splits = hold_out(pair(child(root, "images"), child(root, "labels")))
    if card and "names" in settings:
        names = _declared_names(card, settings["names"])
    else:
        names = _listed_names([root, child(root, "labels"), *(labels for _, labels in folders.values())])
    return Layout(splits, partial(_parse, names=names), names, notes, held_out)


def _parse(path: Path, width: int, height: int, names: Sequence[str]) -> list[Label]:
    labels = []
    for line, text in read_lines(path):
        words = text.split()
        if len(words) not in (5, 9):
            raise LineError(
                path,
                line,
                f"expected `class cx cy w h` or `class x1 y1 ... x4 y4` but found {quote(text)}. "
                "If this is DOTA text, name the folder labelTxt.",
            )
        index, *values = numbers(words, path, line)
        if not all(-1 <= value <= 2 for value in values):
            raise LineError(path, line, f"{quote(text)} looks like pixels, but YOLO labels are fractions from 0 to 1.")
        if index % 1 or not 0 <= index < (len(names) or MAX_CLASSES):
            known = f"{len(names) - 1}: {', '.join(names)}" if names else MAX_CLASSES - 1
            raise LineError(path, line, f"unknown class {words[0]}. The classes are 0 to {known}.")
        if len(values) == 4:
            x, y, w, h = values
            if w < 0 or h < 0:
                raise LineError(path, line, f"the width or height in {quote(text)} is negative.")
            values = upright_corners(x - w / 2, y - h / 2, x + w / 2, y + h / 2)
        corners = [value * side for value, side in zip(values, (width, height) * 4, strict=True)]
        labels.append(Label(names[int(index)] if names else int(index), corners, False, line))
    return labels


def _find_card(root: Path) -> Path | None:
    if card := child(root, "data.yaml", "data.yml"):
        return card
    cards = [path for path in children(root) if path.suffix.lower() in (".yaml", ".yml")]
    if len(cards) > 1:
        raise UserError(f"{root} holds {', '.join(path.name for path in cards)}. Rename the one to use to data.yaml.")
    return cards[0] if cards else None


def _read_card(card: Path) -> dict[str, Any]:
    try:
        # The base loader builds only strings, lists and dicts, so classes called `no` or `007` keep their names.
        settings = yaml.load(read_text(card), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", error)
        raise LineError(card, mark.line + 1 if mark else 1, f"cannot read the YAML: {problem}.") from None
    if not isinstance(settings, dict):
        raise LineError(card, 1, "expected settings such as `names: [ship, plane]`.")
    return {key: value for key, value in settings.items() if value not in ("", "null", "~")}


def _declared_names(card: Path, names: Any) -> list[str]:
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
        raise UserError(
            f"{card}: `names` must be a list such as [ship, plane], or number the names from 0 with no gap."
        )
    return [name.strip() for name in names]


def _listed_names(folders: Sequence[Path | None]) -> list[str]:
    path = next(filter(None, (child(folder, "classes.txt") for folder in folders)), None)
    return [name for _, name in read_lines(path)] if path else []


def _declared_splits(card: Path, settings: dict[str, Any]) -> tuple[dict[str, list[Entry]], list[str]]:
    splits: dict[str, list[Entry]] = {}
    notes = []
    for split in ("train", "val", "test"):
        places = settings.get(split, settings.get("valid", []) if split == "val" else [])
        for place in places if isinstance(places, list) else [places]:
            if not isinstance(place, str):
                raise UserError(f"{card}: `{split}` must be a path such as images/{split}, or a list of paths.")
            path = _locate(card.parent, place)
            if path is None:
                notes.append(f"{card}: the {split} path {quote(place)} is not in this folder, and is ignored.")
            elif path.is_dir():
                images = child(path, "images") or path
                splits.setdefault(split, []).extend(pair(images, _label_folder(card.parent, images)))
            else:
                splits.setdefault(split, []).extend(_read_list(card.parent, path))
    return splits, notes


def _locate(root: Path, place: str) -> Path | None:
    """The longest tail of a path that exists under the root: cards keep the paths of the machine that wrote them."""
    parts = [part for part in place.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    tails = (root.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((path for path in tails if path.exists()), None)


def _label_folder(root: Path, images: Path) -> Path | None:
    """The twin of an image folder, with the last `images` in its path replaced by `labels`."""
    for folder in (images, *images.parents):
        if folder == root:
            break
        if folder.name.casefold() == "images":
            labels = child(folder.parent, "labels")
            return labels and labels / images.relative_to(folder)
    return None


def _read_list(root: Path, path: Path) -> list[Entry]:
    label_files = cache(lambda images: files_by_stem(_label_folder(root, images), (".txt",)))
    entries = []
    for line, text in read_lines(path):
        image = _locate(root, text)
        if image is None:
            raise LineError(path, line, f"there is no image {quote(text)} in {root}. Add it, or remove this line.")
        entries.append(Entry(image.stem, image, label_files(image.parent).get(image.stem)))
    return entries
