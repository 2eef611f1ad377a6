"""What a dataset holds and all that is wrong with it, beyond what reading it shows."""

import hashlib
import os
import warnings
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from msyolo.formats.areas import share_ground
from msyolo.formats.problems import Problems
from msyolo.formats.reader import absolute, read_past_errors
from msyolo.formats.records import Dataset, Sample
from msyolo.imagery.images import open_image

_END_MARKS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # JPEG, PNG
_THREADS = 4
_SLACK = 0.5  # pixels by which rounding may push a corner out of the image


def quick_check(dataset: Dataset) -> list[str]:
    """The part of `check` that is quick enough for every training: notes on the labels, and an error for a cut file."""
    problems = Problems()
    for sample in dataset.samples:
        problems.attempt(sample.image, _refuse_if_cut, sample.image)
    problems.raise_errors()
    _find_stray_boxes(dataset, problems)
    _find_untrained_classes(dataset, problems)
    return problems.notes()


def check(root: str | Path) -> tuple[Dataset | None, Problems]:
    """As much of a dataset as can be read, and every problem, errors first. It decodes every image."""
    problems, root = Problems(), absolute(root)
    dataset = problems.attempt(root, read_past_errors, root, None, problems)
    if dataset is not None:
        samples = dataset.samples
        images = [sample.image for part in (samples, *dataset.unlabelled.values()) for sample in part]
        # Decoders swap the warning filters as they work, which threads would leave muddled.
        with warnings.catch_warnings(), ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS)) as pool:
            hashes = pool.map(lambda image: problems.attempt(image, _pixel_hash, image), images)
            by_image = dict(zip(images, hashes, strict=True))
        _find_copies(dataset, by_image, problems)
        _find_stray_boxes(dataset, problems)
        _find_untrained_classes(dataset, problems)
        for sample in samples:
            _find_odd_boxes(sample, problems)
    problems.sort(key=lambda problem: (problem.level, str(problem.file), problem.line or 0))
    return dataset, problems


def _refuse_if_cut(path: Path) -> None:
    """A file that ends in its format's mark is whole. Opening any other decodes it, unless it is read by windows."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        if not file.read().endswith(_END_MARKS):
            with open_image(path):
                pass


def _pixel_hash(path: Path) -> bytes:
    """The same for the same picture under another name, with other metadata, or in another lossless format."""
    with open_image(path) as raster:
        digest = hashlib.sha1(f"{raster.width}".encode(), usedforsecurity=False)
        for strip in raster.strips():
            digest.update(strip.tobytes())
    return digest.digest()


def _find_copies(dataset: Dataset, hashes: dict[Path, bytes | None], problems: Problems) -> None:
    """Warn of each val or test image whose pixels an earlier split has too. An unreadable image has no hash."""
    first: dict[bytes, tuple[str, Sample]] = {}
    for split, samples in dataset.splits.items():
        for sample in samples:
            if (key := hashes[sample.image]) is None:
                continue
            earlier, twin = first.setdefault(key, (split, sample))
            if earlier != split and twin is not sample and share_ground(twin, sample):
                shown = os.path.relpath(twin.image, dataset.folder)
                outcome = "Such a leak lifts scores, so remove one of them."
                if earlier == "train" and twin.sha256 == sample.sha256:
                    outcome = f"Training leaves out that byte copy, and the {split} split stays whole."
                message = f"this {split} image is identical to the {earlier} image {shown}. {outcome}"
                problems.warn(f"Leak: {split} images identical to {earlier} images", sample.image, None, message)


def _warn_of_boxes(sample: Sample, rows: Sequence[int], kind: str, problem: str, problems: Problems) -> None:
    for row in rows:
        x, y = sample.polygons[row].mean(0)
        message = f"the box around ({x:.0f}, {y:.0f}) in {sample.image.name} {problem}."
        problems.warn(kind, sample.label_file or sample.image, sample.lines[row], message)


def _outside(sample: Sample) -> np.ndarray:
    return ((sample.polygons.max(1) <= 0) | (sample.polygons.min(1) >= (sample.width, sample.height))).any(1)


def _find_stray_boxes(dataset: Dataset, problems: Problems) -> None:
    for sample in dataset.samples:
        problem = f"lies wholly outside the {sample.width} x {sample.height} image, where no detector can find it"
        rows = np.flatnonzero(_outside(sample)).tolist()
        _warn_of_boxes(sample, rows, "Boxes lie wholly outside their image", problem, problems)


def _find_odd_boxes(sample: Sample, problems: Problems) -> None:
    """Those that are common and mostly harmless, so that training does not mention them."""
    limit = np.add((sample.width, sample.height), _SLACK)
    leaves = ((sample.polygons < -_SLACK) | (sample.polygons > limit)).any((1, 2)) & ~_outside(sample)
    problem = "has a corner outside the image, and is kept as it is"
    _warn_of_boxes(sample, np.flatnonzero(leaves).tolist(), "Boxes leave their image", problem, problems)
    seen: dict[Hashable, int] = {}
    boxes = zip(sample.labels.tolist(), sample.polygons.tolist(), strict=True)
    keys = [(label, frozenset(map(tuple, corners))) for label, corners in boxes]
    repeats = [row for row, key in enumerate(keys) if seen.setdefault(key, row) != row]
    problem = "repeats an earlier one, and a detector can match only one of them"
    _warn_of_boxes(sample, repeats, "Boxes repeat an earlier one", problem, problems)


def _find_untrained_classes(dataset: Dataset, problems: Problems) -> None:
    trained = {label for sample in dataset.splits["train"] for label in sample.labels.tolist()}
    reported = set(trained)
    for sample in dataset.samples if trained else ():
        for label, line in zip(sample.labels.tolist(), sample.lines, strict=True):
            if label not in reported:
                reported.add(label)
                message = f"the class {dataset.classes[label]!r} has no object in the train split, so it will score 0."
                problems.warn("Some classes have no training object", sample.label_file or sample.image, line, message)
