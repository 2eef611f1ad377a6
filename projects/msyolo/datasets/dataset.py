"""An mmengine dataset over any folder that `msyolo.formats` reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.transforms import RandomFlip
from mmengine.dataset import BaseDataset

from msyolo.config.editing import output_size
from msyolo.errors import UserError
from msyolo.formats import Dataset, Sample, read_dataset
from msyolo.formats.records import select
from msyolo.geometry import order_corners
from msyolo.registry import DATASETS
from msyolo.structures import Truth
from msyolo.tiling.cutting import Tile, cut_scene, uncut

from .crops import Crop
from .loading import LoadSample
from .selection import Indices, TrainingSet


def _instances(source: Sample | Tile) -> list[dict[str, Any]]:
    """Difficult objects are learned like any other. Only scoring ignores them."""
    corners = order_corners(torch.tensor(source.polygons)).flatten(1).tolist()
    rows = zip(corners, source.labels.tolist(), strict=True)
    return [{"bbox": box, "bbox_label": label, "ignore_flag": 0} for box, label in rows]


@DATASETS.register_module()
class FolderDataset(BaseDataset):
    """One split of a folder. Labels are `qbox` instances, and images with no objects stay in.

    In test mode it holds whole images, whose data samples carry their `truth`. `msyolo.ValLoop` and `msyolo.TestLoop`
    take only its arguments, and read the images as prediction does.

    Args:
        data_root: The folder, in any supported layout.
        split: train, val, test, trainval or all. None is test, or val where there is no labelled test split.
        metainfo: Its `classes` fix the class order, and any other class is an error. By default, the folder's.
        indices: Which of the split's images to use, before any tiling.
        tile: Cut each image into overlapping tiles of this many of its own pixels, or 0 to keep images whole. By
            default, `msyolo.tiling.rule` decides.
        keep_copies: Whether to train on images that are copies of val or test images.
        bands: Those to read, counted from 1. By default, the one or three that make a picture of each file.
        stretch: A `msyolo.structures.Stretch`. By default, each image's own values decide. `tools/train.py` fills in
            these two from the training images.
        upright: Whether to learn the upright boxes that a COCO file gives beside its polygons.
        cache_dir: Where to keep the decoded scenes, if their tiles are read in random order.
        source: The folder, if it has been read already.
        **kwargs: `pipeline`, `test_mode` and the rest of `BaseDataset`'s arguments.
    """

    def __init__(
        self,
        data_root: str,
        split: str | None = "train",
        metainfo: dict[str, Any] | None = None,
        indices: Indices = None,
        tile: int | None = None,
        keep_copies: bool = False,
        bands: Sequence[int] | None = None,
        stretch: Sequence[str | float] | None = None,
        upright: bool = False,
        cache_dir: str | None = None,
        source: Dataset | None = None,
        **kwargs: Any,
    ) -> None:
        # OpenMMLab's inference functions build a lazy test set to learn its classes, where the data may be absent.
        if kwargs.get("lazy_init") and kwargs.get("test_mode") and not Path(data_root).expanduser().exists():
            super().__init__(data_root=data_root, metainfo=metainfo, **kwargs)
            return
        self.source = source or read_dataset(data_root, (metainfo or {}).get("classes"))
        self.split, self.indices, self.tile = split or self.source.default_test_split, indices, tile
        self.upright = upright
        self.pixels, self.cache_dir = (
            {"bands": bands and tuple(bands), "stretch": stretch and tuple(stretch)},
            cache_dir,
        )
        if not kwargs.get("test_mode"):
            imgsz = output_size(kwargs.get("pipeline"))
            self.training_set = TrainingSet.of(self.source, imgsz, self.split, indices, tile, keep_copies)
        # Shared memory, so that loader workers which outlive an epoch see the changes.
        self._epoch_state = torch.tensor([-1, 0, 1, 1]).share_memory_()
        super().__init__(data_root=data_root, metainfo={**(metainfo or {}), "classes": self.source.classes}, **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        if self.test_mode:
            samples = select(self.source.to_test(self.split), self.indices)
            return [{**self._record(sample, sample), "truth": Truth.of(sample)} for sample in samples]
        samples = [each.for_upright_boxes() if self.upright else each for each in self.training_set.samples]
        records = [record for sample in samples for record in self._training_records(sample)]
        is_ours = any(isinstance(step, LoadSample) for step in self.pipeline.transforms)
        if not is_ours and (any(self.pixels.values()) or any(record.keys() & {"crop", "area"} for record in records)):
            raise UserError(
                "Only msyolo.LoadSample reads tiles, areas and bands. Start the pipeline with it, or give --data."
            )
        return records

    def _record(self, sample: Sample, part: Sample | Tile) -> dict[str, Any]:
        size = {"height": sample.height, "width": sample.width}
        return {
            "img_id": part.name,
            "img_path": str(sample.image),
            **size,
            "instances": _instances(part),
            **self.pixels,
            **({"area": part.area} if isinstance(part, Tile) and part.area is not None else {}),
        }

    def _training_records(self, sample: Sample) -> Iterator[dict[str, Any]]:
        tiling = self.training_set.tiling
        if tiling.is_whole(sample.width, sample.height):
            yield self._record(sample, sample if sample.area is None else uncut(sample))
            return
        for tile in cut_scene(sample, tiling.side, tiling.overlap):
            crop = Crop(tile.window, tiling.side, self.cache_dir)
            yield {**self._record(sample, tile), "height": tiling.side, "width": tiling.side, "crop": crop}

    def start_epoch(self, seed: int, epoch: int, mosaic: bool, flips: bool = True) -> None:
        """Switch mosaic and flips, and make each image's augmentation a function of the epoch and a `seed` from 0."""
        self._epoch_state.copy_(torch.tensor([seed, epoch, mosaic, flips]))

    def prepare_data(self, idx: int) -> Any:
        record = self.get_data_info(idx)
        if self.test_mode:
            data = self.pipeline(record)
            data["data_samples"].set_metainfo({"truth": record["truth"]})
            return data
        seed, epoch, mosaic, flips = self._epoch_state.tolist()
        if seed >= 0:
            np.random.seed([seed, epoch, idx])
        steps = [step for step in self.pipeline.transforms if flips or not isinstance(step, RandomFlip)]
        return self._run(record, steps, mosaic)

    def _run(self, record: dict[str, Any], transforms: Sequence[Any], mosaic: bool) -> Any:
        for step, transform in enumerate(transforms):
            if mosaic and hasattr(transform, "partners") and (count := transform.partners()):
                others = (self.get_data_info(other) for other in np.random.randint(len(self), size=count))
                mixed = (self._run(other, transforms[:step], mosaic) for other in others)
                record["mix_results"] = [other for other in mixed if other is not None]
            record = transform(record)
            if record is None:  # a filter dropped it, and BaseDataset draws another
                break
        return record


def leaves(dataset: Any) -> Iterator[Any]:
    """The datasets that hold the images, inside wrappers such as `RepeatDataset` and `ConcatDataset`."""
    inner = [dataset.dataset] if hasattr(dataset, "dataset") else getattr(dataset, "datasets", [])
    for each in inner:
        yield from leaves(each)
    if not inner:
        yield dataset
