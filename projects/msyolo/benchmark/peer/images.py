"""The images and tiles that a model of ours would train on, for another tool."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from msyolo.datasets.crops import RecordReader
from msyolo.datasets.dataset import FolderDataset
from msyolo.datasets.selection import TrainingSet
from msyolo.formats import Dataset
from msyolo.imagery.images import image_bands
from msyolo.imagery.survey import measure_stretch
from msyolo.tiling.cutting import show_only

from .library import Example


def training_images(data: Dataset, split: str, indices: list[int] | None, imgsz: int, upright: bool) -> FolderDataset:
    return FolderDataset(
        str(data.root),
        split,
        indices=indices,
        upright=upright,
        stretch=_stretch(TrainingSet.of(data, imgsz, split, indices)),
        source=data,
        pipeline=[{"type": "msyolo.LoadSample", "size": imgsz}],
    )


def _stretch(images: TrainingSet) -> Any:
    """For images of over 8 bits, one stretch for all, as our rows measure it."""
    deep = [(sample.image, sample.polygons) for sample in images.samples if image_bands(sample.image)[1]]
    return measure_stretch(deep, None, "linear") if deep else None


def examples(images: FolderDataset) -> Iterator[Example]:
    reader = RecordReader()
    for record in map(images.get_data_info, range(len(images))):
        path, objects = Path(record["img_path"]), record["instances"]
        as_stored = not (record.keys() & {"crop", "area"} or any(images.pixels.values()))
        is_copied = as_stored and path.suffix.lower() in (".jpg", ".jpeg")  # as PNG, it would be slower to decode
        yield Example(
            path if is_copied else show_only(reader.read(record), record.get("area")),
            np.reshape([each["bbox"] for each in objects], (-1, 4, 2)) / (record["width"], record["height"]),
            np.array([each["bbox_label"] for each in objects]),
        )
