"""Recognise a dataset's format from its folder, and read it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msyolo.errors import UserError
from msyolo.formats import dior, dota, nwpu, ssdd, yolo
from msyolo.formats.classes import Classes
from msyolo.formats.images import image_size
from msyolo.formats.labels import Label
from msyolo.formats.layout import HOLD_OUT_NOTE, Entry, Layout, children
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
    held = _some([path.name for path in children(root)]) or "nothing"
    raise UserError(f"{root} is not a dataset in a known layout. It holds {held}. Expected one of:{expected}")


def _read(root: Path, format_name: str, layout: Layout, given: Sequence[str] | None) -> Dataset:
    splits = _standard_splits(layout.splits)
    notes = list(layout.notes)
    entries = {entry: split for split, found in reversed(splits.items()) for entry in found}
    sizes: dict[Entry, tuple[int, int]] = {}
    labels: dict[Entry, list[Label]] = {}
    flat = []
    for entry in sorted(entries):
        sizes[entry] = image_size(entry.image)
        labels[entry] = []
        for label in layout.parse(entry.label_file, *sizes[entry]) if entry.label_file else []:
            if _has_area(label.corners):
                labels[entry].append(label)
            else:
                flat.append(f"{entry.label_file}:{label.line}")
    if flat:
        notes.append(f"Boxes with no area are left out ({len(flat)}): {_some(flat)}.")
    if not any(labels.values()):
        raise UserError(
            " ".join([f"{root} has the {format_name} layout, but no image with a labelled object.", *notes])
        )

    for split, found in splits.items():
        # Tiling tools write empty label files for an unlabelled test set, so the objects decide, not the files.
        if found and not any(labels[entry] for entry in found) and HOLD_OUT_NOTE not in notes:
            notes.append(f"The {split} split has no labels, so its images ({len(found)}) are left out.")
            splits[split] = []
    uses = Counter(entry for found in splits.values() for entry in found)
    if bare := [entry.name for entry in uses if entry.label_file is None]:
        notes.append(f"Images with no label file count as background ({len(bare)}): {_some(bare)}.")
    if shared := [entry.name for entry, count in uses.items() if count > 1]:
        notes.append(f"Images in more than one split ({len(shared)}): {_some(shared)}.")

    every_label = (label for found in labels.values() for label in found)
    classes = Classes.of_dataset(layout.classes, every_label) if given is None else Classes(given)
    samples = {
        entry: Sample(
            name,
            entry.image,
            *sizes[entry],
            np.array([label.corners for label in labels[entry]], np.float32).reshape(-1, 4, 2),
            np.array([classes.index(label, entry.label_file or root) for label in labels[entry]], np.int64),
            np.array([label.difficult for label in labels[entry]], np.bool_),
        )
        for entry, name in _unique_names({entry: entries[entry] for entry in uses}).items()
    }
    by_split = {split: [samples[entry] for entry in found] for split, found in splits.items()}
    return Dataset(root, format_name, classes.names, by_split, notes)


def _standard_splits(found: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    """Train, val and test. Where there is no train split, trainval stands in, less the images of val."""
    splits = {split: list(dict.fromkeys(found.get(split, []))) for split in ("train", "val", "test")}
    if not splits["train"]:
        val = {entry.name for entry in splits["val"]}
        splits["train"] = [entry for entry in found.get("trainval", []) if entry.name not in val]
    return splits


def _has_area(corners: Sequence[float]) -> bool:
    """Whether four points lie off one line. Unlike the signed area, this holds for a bow-tie."""
    x, y = corners[:2]
    ax, ay, bx, by, cx, cy = (value - origin for value, origin in zip(corners[2:], (x, y) * 3, strict=True))
    spread = max(abs(ax * by - ay * bx), abs(ax * cy - ay * cx), abs(bx * cy - by * cx))
    return spread > 0.01 * max(abs(ax), abs(ay), abs(bx), abs(by), abs(cx), abs(cy))


def _unique_names(splits: dict[Entry, str]) -> dict[Entry, str]:
    """Each entry's own name where that is unique, and else `<split>_<name>`, numbered if need be."""
    counts = Counter(entry.name for entry in splits)
    names = {}
    taken = set(counts)
    for entry, split in splits.items():
        name, repeat = entry.name, 0
        while counts[entry.name] > 1 and name in taken:
            repeat += 1
            name = f"{split}_{entry.name}" + (f"_{repeat}" if repeat > 1 else "")
        taken.add(name)
        names[entry] = name
    return names


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:8]) + (", ..." if len(items) > 8 else "")
