"""Recognise a dataset's format from its path, and read it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from msyolo.errors import UserError
from msyolo.formats.areas import within
from msyolo.formats.classes import Classes
from msyolo.formats.discovery.layout import UNSPLIT, ImageFiles, Layout, Parse, Size, Splits
from msyolo.formats.discovery.listing import files_under, passed_over, unread_files
from msyolo.formats.discovery.recognition import recognise
from msyolo.formats.discovery.splits import hold_out_by_area, keep_apart, standard_splits
from msyolo.formats.labels import Ground, Label, are_fractions
from msyolo.formats.problems import Problems
from msyolo.formats.records import Dataset, Sample
from msyolo.formats.text import quote, some
from msyolo.formats.writers.record import read_record
from msyolo.imagery.images import IMAGE_SUFFIXES, image_size


class Content(NamedTuple):
    size: Size
    polygons: np.ndarray  # (N, 4, 2)
    kinds: tuple[str | int, ...]
    difficult: tuple[bool, ...]
    lines: tuple[int, ...]
    upright: np.ndarray | None  # (N, 4, 2)
    area: shapely.Geometry | None


def read_dataset(root: str | Path, classes: Sequence[str] | None = None) -> Dataset:
    """Read every label file and image header of a dataset. The `UserError` for a faulty one lists its first errors.

    Args:
        root: The dataset's folder in any supported layout, a YAML file, or a file that labels many images. Where a
            folder holds several sets of labels, the path of one of them.
        classes: If given, labels index this order, matched by name in any letter case, and an object of another
            class is an error. Where the dataset numbers its classes without naming them, its numbers index this order,
            unless each of them is one of these names.
    """
    problems = Problems()
    try:
        dataset = read_past_errors(absolute(root), classes, problems)
    except OSError as error:
        raise UserError(f"{error.filename or root}: {error.strerror}.") from None
    problems.raise_errors()
    dataset.notes.extend(problems.notes())
    return dataset


def absolute(root: str | Path) -> Path:
    """Links are kept, since the images lie beside a linked label folder and not beside its target."""
    path = Path(root).expanduser()
    dots = max((count for count, part in enumerate(path.parts, 1) if part == ".."), default=0)
    return Path(*path.parts[:dots]).resolve().joinpath(*path.parts[dots:])


def read_past_errors(root: Path, given: Sequence[str] | None, problems: Problems) -> Dataset:
    """As much of a dataset as can be read. It raises only where there is no telling what the dataset is."""
    source, notes = recognise(root)
    layout = source.load(problems)
    notes += layout.notes
    splits = standard_splits(layout.splits, notes)
    items = dict.fromkeys(item for found in splits.values() for item in found)
    contents = {item: content for item in items if (content := _read_content(item, layout.parse, problems))}
    _warn_of_unused([root, *(each for each in source.fills if not each.is_relative_to(root))], layout, problems)
    _refuse_pictures((item.image for item in items), problems)
    splits = {split: [item for item in found if item in contents] for split, found in splits.items()}
    kinds = {kind for content in contents.values() for kind in content.kinds}
    if not kinds and not problems.errors:
        reasons = [f"it has the {source.format} layout, but no labelled object.", *problems.notes()]
        problems.error(root, None, " ".join(reasons))
    unlabelled: Splits = {}
    held_out = "test" if UNSPLIT in layout.splits else None
    if kinds and not held_out:
        unlabelled, held_out = keep_apart(splits, {item for item in contents if contents[item].kinds}, notes, problems)

    declared = layout.classes
    if layout.other_classes and all(Classes(declared).find(kind) is None for kind in kinds):
        declared = ()
    classes = Classes.of_dataset(declared, kinds) if given is None else Classes(given)
    # Tiles of a dataset that only numbers its classes have those numbers as names, in another order.
    by_name = all(classes.find(str(kind)) is not None for kind in kinds)
    if not by_name and any(isinstance(kind, int) for kind in kinds):
        notes.append(f"The dataset does not name its classes, so 0, 1, ... are taken as: {some(classes.names)}.")
    indices = {kind: index for kind in kinds if (index := classes.find(str(kind) if by_name else kind)) is not None}
    known = ", ".join(classes.names)
    unknown = {
        kind: f"unknown class {quote(str(kind))}. The known classes: {known}." for kind in kinds - indices.keys()
    }
    for item, content in contents.items() if unknown else ():
        for kind, line in zip(content.kinds, content.lines, strict=True):
            if kind in unknown:
                problems.error(item.label_file or root, line, unknown[kind])
    _warn_of_images(splits, layout, problems)
    # A submission must use the images' own names, so the labelled images give way.
    bare = _samples(unlabelled, contents, indices, reserved=())
    labelled = _samples(splits, contents, indices, [sample.name for found in bare.values() for sample in found])
    labelled = _on_their_ground(labelled, contents, problems)
    if held_out:
        hold_out_by_area(labelled, held_out, layout.scenes, notes)
    return Dataset(root, source.folder, source.format, classes.names, labelled, notes, bare, held_out)


def _read_content(item: ImageFiles, parse: Parse, problems: Problems) -> Content | None:
    """None where the image is unreadable. Its label file is parsed even then, so that one pass finds every problem."""
    _, image, path = item
    size = problems.attempt(image, image_size, image)
    found = (path and problems.attempt(path, parse, path, image, size, problems)) or []
    if size is None:
        return None
    area = next((each.area for each in found if isinstance(each, Ground)), None)
    labels = [each for each in found if isinstance(each, Label)]
    labels = _usable(labels, image, path, problems) if path and labels else []
    kinds, corners, difficult, lines, boxes = zip(*labels, strict=True) if labels else ((),) * 5
    upright = _polygons([box or own for box, own in zip(boxes, corners, strict=True)]) if any(boxes) else None
    return Content(size, _polygons(corners), kinds, difficult, lines, upright, area)


def _polygons(corners: Sequence[Sequence[float]]) -> np.ndarray:
    return np.array(corners, np.float32).reshape(-1, 4, 2)


def _on_their_ground(
    splits: dict[str, list[Sample]], contents: dict[ImageFiles, Content], problems: Problems
) -> dict[str, list[Sample]]:
    """Each sample within its labelled area, and none that has no such ground."""
    areas = {(item.image, item.label_file): content.area for item, content in contents.items()}
    parts: dict[Sample, Sample | None] = {}
    for sample in dict.fromkeys(sample for found in splits.values() for sample in found):
        area = areas[sample.image, sample.label_file]
        part = parts[sample] = sample if area is None else within(sample, area)
        if part is None:
            message = "all of this scene lies outside the labelled area, or under another scene, so it is left out."
            problems.warn("Scenes with no labelled ground are left out", sample.image, None, message)
        elif lost := len(sample.labels) - len(part.labels):
            message = f"objects outside the labelled area, or under another scene, are left out ({lost:,})."
            problems.warn("Objects outside the labelled area are left out", sample.image, None, message)
    return {split: [part for sample in found if (part := parts[sample])] for split, found in splits.items()}


def _warn_of_unused(roots: Sequence[Path], layout: Layout, problems: Problems) -> None:
    """Account for each image under `roots` that no split has, and no problem names."""
    known = {item.image for found in layout.splits.values() for item in found} | {each.file for each in problems}
    folders = [root for root in dict.fromkeys(roots) if root.is_dir() and not problems.errors]
    images = dict.fromkeys(image for root in folders for image in files_under(root, IMAGE_SUFFIXES))
    for folder, count in Counter(image.parent for image in images if image not in known).items():
        if known.isdisjoint([folder, *folder.parents]):
            message = f"images in this folder are in no split, and are left out ({count})."
            problems.warn("Images in no split are left out", folder, None, message)
    for folder in sorted({item.image.parent for found in layout.splits.values() for item in found}):
        if unread := [file for file in unread_files(folder) if file not in known]:
            problems.warn("Files of other types are passed over", folder, None, passed_over(unread))


def _refuse_pictures(images: Iterable[Path], problems: Problems) -> None:
    """A folder of results looks like a dataset, but a model would learn to find the drawn boxes."""
    record = cache(read_record)
    for image in images:
        if record(image.parent).is_picture(image.name):
            problem = "this is a picture of results, with the boxes drawn on it."
            problems.error(image, None, f"{problem} Put the labels with the original image instead.")


def _usable(labels: list[Label], image: Path, path: Path, problems: Problems) -> list[Label]:
    if all(are_fractions(label.corners) for label in labels):
        problems.error(path, labels[0].line, f"the boxes of {image.name} look normalised, but must be pixels.")
        return []
    for label in (flat := [label for label in labels if not _has_area(label.corners)]):
        message = "the box at ({1:g}, {2:g}) in {0} has no area, so it is left out.".format(image.name, *label.corners)
        problems.warn("Boxes with no area are left out", path, label.line, message)
    return [label for label in labels if _has_area(label.corners)] if flat else labels


def _has_area(corners: Sequence[float]) -> bool:
    """Whether four points lie off one line. Unlike the signed area, this holds for a bow-tie."""
    x, y, ax, ay, bx, by, cx, cy = corners
    ax, ay, bx, by, cx, cy = ax - x, ay - y, bx - x, by - y, cx - x, cy - y
    spread = max(abs(ax * by - ay * bx), abs(ax * cy - ay * cx), abs(bx * cy - by * cx))
    return spread > 0.01 * math.hypot(ax, ay, bx, by, cx, cy)


def _warn_of_images(splits: Splits, layout: Layout, problems: Problems) -> None:
    negatives, in_both = set(layout.negatives), set(splits["val"]) & set(splits["test"])
    for item in dict.fromkeys(item for found in splits.values() for item in found):
        if item.label_file is None and item not in negatives:
            message = "this image has no label file, so it counts as background."
            problems.warn("Images with no label file count as background", item.image, None, message)
        if item in in_both:
            message = "this image is in both val and test."
            problems.warn("Some images are in both val and test", item.image, None, message)


def _samples(
    splits: Splits, contents: dict[ImageFiles, Content], indices: dict[str | int, int], reserved: Iterable[str]
) -> dict[str, list[Sample]]:
    samples = {}
    for item, name in _unique_names(splits, reserved).items():
        size, polygons, kinds, difficult, lines, upright, _ = contents[item]
        known = [row for row, kind in enumerate(kinds) if kind in indices]
        samples[item] = Sample(
            name,
            item.image,
            *size,
            polygons.take(known, 0),
            np.array([indices[kinds[row]] for row in known], np.int64),
            np.array([difficult[row] for row in known], np.bool_),
            item.label_file,
            [lines[row] for row in known],
            None if upright is None else upright.take(known, 0),
        )
    return {split: [samples[item] for item in found] for split, found in splits.items()}


def _unique_names(splits: Splits, reserved: Iterable[str]) -> dict[ImageFiles, str]:
    """Each item's own name where that is unique, and else `<split>_<name>`, numbered if need be."""
    split_of = {item: split for split, found in splits.items() for item in found}
    counts = Counter([*reserved, *(item.name for item in split_of)])
    repeats: Counter[str] = Counter()
    taken = set(counts)
    names = {}
    for item, split in split_of.items():
        name, base = item.name, f"{split}_{item.name}"
        while counts[item.name] > 1 and name in taken:
            repeats[base] += 1
            name = f"{base}_{repeats[base]}" if repeats[base] > 1 else base
        taken.add(name)
        names[item] = name
    return names
