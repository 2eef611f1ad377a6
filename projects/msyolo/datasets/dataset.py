"""An mmengine dataset over any folder that `msyolo.formats` reads."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log

from msyolo.formats import Sample, read_dataset
from msyolo.geometry import order_corners
from msyolo.registry import DATASETS
from msyolo.scoring import Truth

from .mosaic import MosaicAffine


def _record(sample: Sample) -> dict[str, Any]:
    corners = order_corners(torch.tensor(sample.polygons)).flatten(1).tolist()
    return {
        "img_id": sample.name,
        "img_path": str(sample.image),
        "height": sample.height,
        "width": sample.width,
        # Difficult objects are learned like any other. Only scoring ignores them.
        "instances": [
            {"bbox": box, "bbox_label": label, "ignore_flag": 0}
            for box, label in zip(corners, sample.labels.tolist(), strict=True)
        ],
        "truth": Truth(sample.polygons, sample.labels, sample.difficult),
    }


@DATASETS.register_module()
class FolderDataset(BaseDataset):
    """One split of a folder. Labels are `qbox` instances, and images with no objects stay in.

    In test mode, every data sample carries its labels as read, in `truth`, for `msyolo.DetectionMetric`.

    Args:
        data_root: The folder, in any supported layout.
        split: train, val, test, trainval or all. None is test, or val where there is no labelled test split.
        metainfo: Its `classes` fix the class order, and any other class is an error. By default, the folder's.
        **kwargs: `pipeline`, `test_mode`, `indices` and the rest of `BaseDataset`'s arguments.
    """

    def __init__(
        self, data_root: str, split: str | None = "train", metainfo: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        self.split = split
        # Shared memory, so that loader workers which outlive an epoch see the changes.
        self._epoch_state = torch.tensor([-1, 0, 1]).share_memory_()
        super().__init__(data_root=data_root, metainfo=metainfo, **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        folder = read_dataset(self.data_root, self._metainfo.get("classes"))
        self._metainfo["classes"] = folder.classes
        for note in folder.notes:
            print_log(note, "current")
        records = [_record(sample) for sample in folder.split(self.split or folder.default_test_split)]
        self._metainfo["image_side"] = statistics.median_low(max(each["width"], each["height"]) for each in records)
        return records

    def start_epoch(self, seed: int, epoch: int, mosaic: bool) -> None:
        """Switch mosaic on or off, and make each image's augmentation a function of the epoch and a `seed` from 0."""
        self._epoch_state.copy_(torch.tensor([seed, epoch, mosaic]))

    def prepare_data(self, idx: int) -> Any:
        record = self.get_data_info(idx)
        if self.test_mode:
            data = self.pipeline(record)
            data["data_samples"].set_metainfo({"truth": record["truth"]})
            return data
        seed, epoch, mosaic = self._epoch_state.tolist()
        if seed >= 0:
            np.random.seed([seed, epoch, idx])
        return self._run(record, self.pipeline.transforms, mosaic)

    def _run(self, record: dict[str, Any], transforms: Sequence[Any], mosaic: bool) -> Any:
        for step, transform in enumerate(transforms):
            if mosaic and isinstance(transform, MosaicAffine) and np.random.random() < transform.mosaic:
                others = (self.get_data_info(other) for other in np.random.randint(len(self), size=3))
                mixed = (self._run(other, transforms[:step], mosaic) for other in others)
                record["mix_results"] = [other for other in mixed if other is not None]
            record = transform(record)
            if record is None:  # a filter dropped it, and BaseDataset draws another
                break
        return record
