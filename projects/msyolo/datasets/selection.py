"""Which images are trained on and which are scored, so that none is both.

A checkpoint marks each image that it was trained on by its digest. For a part of a scene, the mark goes on with that
part's outline.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import shapely

from msyolo.errors import UserError
from msyolo.files import short_digest
from msyolo.formats import Dataset, Sample
from msyolo.formats.areas import read_area, share_ground, within
from msyolo.formats.records import select
from msyolo.formats.text import some
from msyolo.tiling.rule import Tiling
from msyolo.tiling.tileset import Scene, parts_among, scored_scenes, tile_side

Indices = int | Sequence[int] | None


def digests(samples: Iterable[Sample]) -> list[str]:
    with ThreadPoolExecutor(8) as pool:
        return [short_digest(each) for each in pool.map(lambda sample: sample.sha256, samples)]


def _mark(digest: str, area: str | None) -> str:
    return f"{digest} {area}" if area else digest


@dataclass(frozen=True)
class TrainingSet:
    """The `samples` that are trained on, and how they are cut. `copies` are left out, as val or test has them too."""

    dataset: Dataset
    split: str
    samples: list[Sample]
    copies: list[Sample]
    tiling: Tiling

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        imgsz: int | None,
        split: str = "train",
        indices: Indices = None,
        tile: int | None = None,
        keep_copies: bool = False,
    ) -> Self:
        """The arguments are `FolderDataset`'s."""
        offered = dataset.split(split)
        chosen, own = select(offered, indices), {sample.name for sample in offered}
        others = [
            each for found in dataset.splits.values() for each in found if each.name not in own and not keep_copies
        ]
        scored = defaultdict(list)
        for sample, digest in zip(others, digests(others), strict=True):
            scored[digest].append(sample)
        copies = {
            sample: None
            for sample, digest in zip(chosen, digests(chosen), strict=True)
            if any(share_ground(sample, other) for other in scored[digest])
        }
        samples = [sample for sample in chosen if sample not in copies]
        if not samples or (copies and not any(len(sample.labels) for sample in samples)):
            raise UserError(
                f"{dataset.root} has no training image with an object but copies of its val or test images. "
                "Remove those splits, and every fifth image is held out instead."
            )
        if tile and tile_side(dataset):
            raise UserError(f"{dataset.root} is already cut into tiles. Remove the `tile` setting.")
        return cls(
            dataset,
            split,
            samples,
            list(copies),
            Tiling.for_training(samples, imgsz, 0 if tile_side(dataset) else tile),
        )

    def learned(self) -> dict[str, Any]:
        """The entries of `ModelInfo` that the images decide."""
        on_disk, tiling = tile_side(self.dataset), self.tiling
        whole = [each.longer_side for each in self.samples if tiling.is_whole(each.width, each.height) and not on_disk]
        tiles = {sample.image.stem for sample in self.samples}
        scenes = [each for each in self.dataset.manifest.get("scenes", {}).values() if "sha256" in each]
        parts = [(scene["sha256"], part.get("area")) for scene in scenes for part in parts_among(scene, tiles)]
        return {
            "image_side": on_disk or tiling.side,
            "tiled": not whole,
            "whole_up_to": max(whole, default=0),
            "trained_on": [
                *map(_mark, digests(self.samples), (each.area and each.area.wkt for each in self.samples), strict=True),
                *(_mark(short_digest(sha256), area) for sha256, area in parts),
            ],
        }

    def fingerprint(self) -> str:
        """It changes with any image, label or class, and stays when files are renamed or moved."""
        rows = sorted(
            each.sha256.encode() + each.polygons.tobytes() + each.labels.tobytes() + each.area_bytes
            for each in self.samples
        )
        return hashlib.sha256(b"".join([repr(self.dataset.classes).encode(), *rows])).hexdigest()

    def notes(self, imgsz: int | None) -> list[str]:
        names = [sample.image.name for sample in self.copies]
        left_out = f"Training leaves out the copies of val or test images ({len(names)}): {some(names)}."
        sizes = [(sample.width, sample.height) for sample in self.samples]
        return [left_out] * bool(names) + self.tiling.notes(sizes, imgsz or max(map(max, sizes)))


def scenes_to_score(
    dataset: Dataset, split: str, indices: Indices, trained_on: Collection[str]
) -> tuple[list[Scene], list[str]]:
    """A split's scenes without the ground that a model was `trained_on`, and notes.

    The splits `train`, `trainval` and `all` ask for training images by name, and keep them.
    """
    scenes = scored_scenes(dataset, split, indices)
    unseen = scenes if split in dataset.unlabelled else _unseen(scenes, set(trained_on))
    untouched = {scene.sample for scene in unseen}
    if not (seen := sum(scene.sample not in untouched for scene in scenes)):
        return scenes, []
    if split not in ("val", "test"):
        return scenes, [f"The model was trained on {seen} of these images, so this is no test of it."]
    if split == dataset.held_out:
        # Adding, removing or renaming one file moves every fifth image.
        unseen = _unseen(scored_scenes(dataset, "all"), set(trained_on))
        note = "The folder has changed since training, so all of it that was not trained on is scored."
        return select(unseen, indices if isinstance(indices, int) else indices and len(indices)), [note]
    return unseen, [f"Images of {split} that the model was trained on, or those parts, are left out ({seen})."]


def _unseen(scenes: Sequence[Scene], trained_on: set[str]) -> list[Scene]:
    """A scene that is cut into tiles is known by its own digest, or by all of theirs: blank tiles are all alike."""
    if not trained_on:
        return list(scenes)
    files = [file for scene in scenes for file in scene.files]
    seen = {file for file, digest in zip(files, digests(files), strict=True) if digest in trained_on}
    parts = defaultdict(list)
    for digest, _, area in (mark.partition(" ") for mark in trained_on if " " in mark):
        parts[digest].append(area)
    unseen = []
    for scene in scenes:
        digest = short_digest(scene.sha256 or "" if scene.tiles else scene.sample.sha256)
        if not seen.issuperset(scene.files) and digest not in trained_on:
            sample: Sample | None = scene.sample
            if digest in parts:
                sample = within(scene.sample, scene.sample.ground - shapely.union_all([*map(read_area, parts[digest])]))
            unseen += [replace(scene, sample=sample)] if sample else []
    return unseen
