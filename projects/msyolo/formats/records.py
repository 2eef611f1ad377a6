"""The records that every format is read into."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from msyolo.errors import UserError
from msyolo.files import file_digest

MANIFEST = "tiles.json"

_SPLIT_PARTS = {
    "train": ("train",),
    "val": ("val",),
    "test": ("test",),
    "trainval": ("train", "val"),
    "all": ("train", "val", "test"),
}


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its objects.

    Attributes:
        name: Unique in the dataset, and usable as a file name. It is the file's stem where that is unique.
        polygons: (N, 4, 2) pixels, with objects and corners in the file's order. They may leave the image.
        labels: (N,) indices into the dataset's classes.
        difficult: (N,) objects that scoring ignores.
        lines: Each object's line in `label_file`.
        upright: (N, 4, 2) the objects' upright boxes, where the file gives those beside its outlines.
        area: The part of the image that counts, in pixels, or None for all. No other is trained on or scored.
        whole: The scene that this is one split's part of, if it was held out by area. Its parts share its name.
    """

    name: str
    image: Path
    width: int
    height: int
    polygons: NDArray[np.float32]
    labels: NDArray[np.int64]
    difficult: NDArray[np.bool_]
    label_file: Path | None = None
    lines: Sequence[int] = ()
    upright: NDArray[np.float32] | None = None
    area: shapely.Geometry | None = None
    whole: Sample | None = None

    @cached_property
    def sha256(self) -> str:
        """Of the image's bytes, so it is the same under any name."""
        return self.whole.sha256 if self.whole else file_digest(self.image)

    @property
    def ground(self) -> shapely.Geometry:
        return shapely.box(0, 0, self.width, self.height) if self.area is None else self.area

    @property
    def area_bytes(self) -> bytes:
        """For digests. It is empty for a whole image."""
        return b"" if self.area is None else self.area.wkb

    def for_upright_boxes(self) -> Sample:
        """With the labels that a detector of upright boxes learns and is scored on."""
        return self if self.upright is None else replace(self, polygons=self.upright, upright=None)

    @property
    def longer_side(self) -> int:
        return max(self.width, self.height)


def median_side(samples: Sequence[Sample]) -> int:
    return statistics.median_low(sample.longer_side for sample in samples)


def select(samples: list[Any], indices: int | Sequence[int] | None) -> list[Any]:
    """The samples that mmengine's `indices` mean: a list, or the first so many, or the last if negative."""
    if isinstance(indices, int):
        return samples[:indices] if indices >= 0 else samples[indices:]
    return samples if indices is None else [samples[index] for index in indices]


@dataclass(frozen=True)
class Dataset:
    """A set of labelled images.

    Attributes:
        root: The path that was given, made absolute. Reading it again gives the same dataset.
        folder: The folder that holds the data. It is not `root` where that is a file or a label folder.
        splits: The samples of train, val and test.
        notes: For the user to read.
        unlabelled: The images of each split that has no labels, such as DOTA's test. They are in none of `splits`.
        held_out: The split that reading made, where the dataset has none of its own.
    """

    root: Path
    folder: Path
    format: str
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]
    notes: list[str]
    unlabelled: dict[str, list[Sample]] = field(default_factory=dict)
    held_out: str | None = None

    def __deepcopy__(self, memo: Any) -> Self:
        """Nothing changes a dataset, and mmengine copies each config that carries one."""
        return self

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """For a folder of tiles, the file that `msyolo.tiling.tileset` describes. Empty for any other."""
        path = self.folder / MANIFEST
        try:
            manifest = json.loads(path.read_bytes()) if path.is_file() else None
        except ValueError as error:
            raise UserError(f"{path} is damaged ({error}). Cut the scenes again.") from None
        return manifest if isinstance(manifest, dict) and "scenes" in manifest else {}

    @property
    def name(self) -> str:
        """A short name, for the files and folders of results."""
        own = self.format in ("coco", "gis") and self.root.parent == self.folder and self.root.is_file()
        return self.root.stem if own else self.folder.name

    @property
    def samples(self) -> list[Sample]:
        """Those of every split, each once and whole."""
        return list(dict.fromkeys(sample.whole or sample for found in self.splits.values() for sample in found))

    @property
    def folders(self) -> set[Path]:
        """`folder`, and those of the images, which a YAML or COCO file may place elsewhere."""
        return {self.folder, *(sample.image.parent for split in self.splits for sample in self.images(split))}

    @property
    def default_test_split(self) -> str:
        return "val" if self.splits.get("val") and not self.splits.get("test") else "test"

    def images(self, split: str) -> list[Sample]:
        """The samples of train, val or test, with or without labels."""
        return self.unlabelled.get(split) or self.splits.get(split, [])

    def to_test(self, split: str) -> list[Sample]:
        """As `split`, but one with no labels gives its images."""
        return self.unlabelled.get(split) or self.split(split)

    def split(self, name: str) -> list[Sample]:
        """The samples of train, val, test, trainval or all, each once."""
        if name not in _SPLIT_PARTS:
            raise UserError(f"There is no split {name!r}. Choose from {', '.join(_SPLIT_PARTS)}.")
        samples: dict[str, Sample] = {}
        for sample in (sample for part in _SPLIT_PARTS[name] for sample in self.splits.get(part, [])):
            samples[sample.name] = (sample.name in samples and sample.whole) or sample
        if not samples:
            sizes = ", ".join(f"{part}: {len(found)}" for part, found in self.splits.items())
            raise UserError(
                f"{self.root} has no labelled images in its {name} split ({sizes}). "
                "To score every image, use --split all."
            )
        return list(samples.values())
