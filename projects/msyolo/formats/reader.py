"""Recognise a dataset's format from its folder, and read it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msyolo.errors import UserError
from msyolo.formats import dior, dota, nwpu, ssdd, yolo
from msyolo.formats.classes import Classes
from msyolo.formats.images import image_size
from msyolo.formats.labels import Label, some
from msyolo.formats.layout import Entry, Layout, children
from msyolo.formats.records import Dataset, Sample

_FORMATS = {"dior-r": dior, "dota": dota, "nwpu": nwpu, "ssdd": ssdd, "yolo": yolo}


def read_dataset(root: str | Path, classes: Sequence[str] | None = None) -> Dataset:
    """Read every label file and image header under `root`.

    Args:
        root: The dataset's folder, in any supported layout.
        classes: If given, labels index this order, matched by name in any letter case, and an object of another
            class is an error. Where the dataset numbers its classes without naming them, its numbers index this order.
    """
    root = Path(root).expanduser()
    try:
        name, layout = _recognise(root)
        return _read(root, name, layout, classes)
    except OSError as error:
        raise UserError(f"{error.filename or root}: {error.strerror}.") from None


def _recognise(root: Path) -> tuple[str, Layout]:
    if root.is_file():
        raise UserError(f"{root} is a file. Give the dataset's folder, such as {root.parent}.")
    if not root.is_dir():
        raise UserError(f"The dataset folder {root.absolute()} does not exist.")
    found = {name: layout for name, module in _FORMATS.items() if (layout := module.find(root))}
    if len(found) == 1:
        return found.popitem()
    expected = "".join(f"\n  {name}: {_FORMATS[name].EXPECTS}" for name in found or _FORMATS)
    if found:
        raise UserError(f"{root} fits more than one format. Move away all label folders but one:{expected}")
    held = some([path.name for path in children(root)]) or "nothing"
    raise UserError(f"{root} is not a dataset in a known layout. It holds {held}. Expected one of:{expected}")


def _read(root: Path, format_name: str, layout: Layout, given: Sequence[str] | None) -> Dataset:
    notes = list(layout.notes)
    if layout.held_out:
        notes.append("The dataset has no split of its own, so every fifth image in sorted order is held out as test.")
    splits = _standard_splits(layout.splits, notes)
    entries = dict.fromkeys(entry for found in splits.values() for entry in found)
    sizes = {entry: image_size(entry.image) for entry in entries}
    labels = _read_labels(layout, sizes, notes)
    if not any(labels.values()):
        raise UserError(" ".join([f"{root} has the {format_name} layout, but no labelled object.", *layout.notes]))
    every_split = splits
    if not layout.held_out:
        splits = _labelled_splits(splits, labels, notes)

    every_label = [label for found in labels.values() for label in found]
    classes = Classes.of_dataset(layout.classes, every_label) if given is None else Classes(given)
    if given is not None and isinstance(every_label[0].kind, int):
        notes.append(f"The dataset does not name its classes, so 0, 1, ... are taken as: {some(classes.names)}.")
    samples = {
        entry: Sample(
            name,
            entry.image,
            *sizes[entry],
            np.array([label.corners for label in labels[entry]], np.float32).reshape(-1, 4, 2),
            np.array([classes.index(label, entry.label_file or root) for label in labels[entry]], np.int64),
            np.array([label.difficult for label in labels[entry]], np.bool_),
        )
        for entry, name in _unique_names(splits).items()
    }
    if bare := [sample.name for entry, sample in samples.items() if entry.label_file is None]:
        notes.append(f"Images with no label file count as background ({len(bare)}): {some(bare)}.")
    uses = Counter(entry for found in splits.values() for entry in found)
    if shared := [samples[entry].name for entry, count in uses.items() if count > 1]:
        notes.append(f"Some images are listed in more than one split ({len(shared)}): {some(shared)}.")
    by_split = {split: [samples[entry] for entry in found] for split, found in splits.items()}
    empty = np.zeros((0, 4, 2), np.float32), np.zeros(0, np.int64), np.zeros(0, np.bool_)
    unlabelled = {
        split: [Sample(entry.name, entry.image, *sizes[entry], *empty) for entry in found]
        for split, found in every_split.items()
        if found and not splits[split]
    }
    return Dataset(root, format_name, classes.names, by_split, notes, unlabelled)


def _standard_splits(found: dict[str, list[Entry]], notes: list[str]) -> dict[str, list[Entry]]:
    splits = {split: list(dict.fromkeys(found.get(split, []))) for split in ("train", "val", "test")}
    if not splits["train"] and found.get("trainval"):
        val = {entry.name for entry in splits["val"]}
        splits["train"] = [entry for entry in found["trainval"] if entry.name not in val]
        notes.append(f"The train split is trainval{', less the images named in val' if val else ''}.")
    return splits


def _read_labels(layout: Layout, sizes: dict[Entry, tuple[int, int]], notes: list[str]) -> dict[Entry, list[Label]]:
    labels: dict[Entry, list[Label]] = {entry: [] for entry in sizes}
    flat = []
    for entry, size in sizes.items():
        for label in layout.parse(entry.label_file, *size) if entry.label_file else []:
            if _has_area(label.corners):
                labels[entry].append(label)
            else:
                flat.append(f"{entry.label_file}:{label.line}")
    if flat:
        notes.append(f"Boxes with no area are left out ({len(flat)}): {some(flat)}.")
    return labels


def _labelled_splits(
    splits: dict[str, list[Entry]], labels: dict[Entry, list[Label]], notes: list[str]
) -> dict[str, list[Entry]]:
    """The objects decide, not the files: tiling tools write empty label files for an unlabelled test set."""
    kept = dict(splits)
    for split, found in splits.items():
        if found and not any(labels[entry] for entry in found):
            notes.append(f"The {split} split has no labels, so its images are left out ({len(found)}).")
            kept[split] = []
    return kept


def _has_area(corners: Sequence[float]) -> bool:
    """Whether four points lie off one line. Unlike the signed area, this holds for a bow-tie."""
    x, y = corners[:2]
    ax, ay, bx, by, cx, cy = (value - origin for value, origin in zip(corners[2:], (x, y) * 3, strict=True))
    spread = max(abs(ax * by - ay * bx), abs(ax * cy - ay * cx), abs(bx * cy - by * cx))
    return spread > 0.01 * max(abs(ax), abs(ay), abs(bx), abs(by), abs(cx), abs(cy))


def _unique_names(splits: dict[str, list[Entry]]) -> dict[Entry, str]:
    """Each entry's own name where that is unique, and else `<split>_<name>`, numbered if need be."""
    split_of = {entry: split for split, found in splits.items() for entry in found}
    counts = Counter(entry.name for entry in split_of)
    repeats: Counter[str] = Counter()
    taken = set(counts)
    names = {}
    for entry, split in split_of.items():
        name, base = entry.name, f"{split}_{entry.name}"
        while counts[entry.name] > 1 and name in taken:
            repeats[base] += 1
            name = f"{base}_{repeats[base]}" if repeats[base] > 1 else base
        taken.add(name)
        names[entry] = name
    return names
