"""An mmengine dataset over any folder that `msyolo.formats` reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log

from msyolo.errors import UserError
from msyolo.formats import Dataset, Sample, read_dataset
from msyolo.formats.records import median_side, select
from msyolo.geometry import order_corners
from msyolo.registry import DATASETS
from msyolo.scoring import Truth
from msyolo.tiling.cutting import Tile, cut_scene, default_overlap
from msyolo.tiling.tileset import Placement, Scene, scored_scenes, tile_side

from .crops import Crop
from .loading import LoadSample
from .mosaic import MosaicAffine

_FOR_SCORING = ("scene", "truth", "placement", "crop")


def _instances(source: Sample | Tile) -> list[dict[str, Any]]:
    """Difficult objects are learned like any other. Only scoring ignores them."""
    corners = order_corners(torch.tensor(source.polygons)).flatten(1).tolist()
    rows = zip(corners, source.labels.tolist(), strict=True)
    return [{"bbox": box, "bbox_label": label, "ignore_flag": 0} for box, label in rows]


def _record(sample: Sample) -> dict[str, Any]:
    return {
        "img_id": sample.name,
        "img_path": str(sample.image),
        "height": sample.height,
        "width": sample.width,
        "instances": _instances(sample),
    }


def learned_scale(dataset: Dataset, samples: Sequence[Sample], tile: int | None) -> dict[str, Any]:
    """`tiled` and `image_side`, as in a checkpoint, for a model that reads `samples` whole or as `tile` px tiles."""
    side = tile_side(dataset) or tile
    return {"tiled": bool(side), "image_side": side or median_side(samples)}


@DATASETS.register_module()
class FolderDataset(BaseDataset):
    """One split of a folder. Labels are `qbox` instances, and images with no objects stay in.

    In test mode, data samples carry what `msyolo.DetectionMetric` needs: `scene`, the name of the whole image;
    `placement`, for a tile of it; and `truth`, its labels as read, on the first of its samples.

    Args:
        data_root: The folder, in any supported layout.
        split: train, val, test, trainval or all. None is test, or val where there is no labelled test split.
        metainfo: Its `classes` fix the class order, and any other class is an error. By default, the folder's.
        indices: Which of the split's images to use, before any tiling.
        tile: Cut each image into overlapping tiles of this many of its own pixels. 0 keeps images whole.
        cache_dir: Where to keep the decoded scenes, if their tiles are read in random order.
        **kwargs: `pipeline`, `test_mode` and the rest of `BaseDataset`'s arguments.
    """

    def __init__(
        self,
        data_root: str,
        split: str | None = "train",
        metainfo: dict[str, Any] | None = None,
        indices: int | Sequence[int] | None = None,
        tile: int = 0,
        cache_dir: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.split, self.indices, self.tile, self.cache_dir = split, indices, tile, cache_dir
        # Shared memory, so that loader workers which outlive an epoch see the changes.
        self._epoch_state = torch.tensor([-1, 0, 1]).share_memory_()
        super().__init__(data_root=data_root, metainfo=metainfo, **kwargs)
        if tile and not any(isinstance(step, LoadSample) for step in self.pipeline.transforms):
            raise UserError(
                "Only msyolo.LoadSample reads tiles of a scene. Start the pipeline with it, or give --data."
            )

    def load_data_list(self) -> list[dict[str, Any]]:
        folder = read_dataset(self.data_root, self._metainfo.get("classes"))
        for note in folder.notes:
            print_log(note, "current")
        self.folders = folder.folders
        split = self.split or folder.default_test_split
        if self.tile and tile_side(folder):
            raise UserError(f"{folder.root} is already cut into tiles. Remove the dataset's `tile` setting.")
        if self.test_mode:
            scenes = scored_scenes(folder, split, self.indices)
            self._metainfo["labelled"] = split not in folder.unlabelled
        else:
            scenes = [Scene(sample, {}) for sample in select(folder.split(split), self.indices)]
        records = []
        for scene in scenes:
            own, sample = list(self._records(scene)), scene.sample
            own[0]["truth"] = Truth.of(sample) if self.test_mode else None
            records += [{**record, "scene": sample.name} for record in own]
        self._metainfo.update(
            learned_scale(folder, [each.sample for each in scenes], self.tile), classes=folder.classes
        )
        return records

    def _records(self, scene: Scene) -> Iterator[dict[str, Any]]:
        if scene.tiles:
            yield from ({**_record(tile), "placement": placement} for tile, placement in scene.tiles.items())
        elif self.tile:
            for tile in cut_scene(scene.sample, self.tile, default_overlap(self.tile)):
                yield {
                    "img_id": tile.name,
                    "img_path": str(scene.sample.image),
                    "height": self.tile,
                    "width": self.tile,
                    "instances": _instances(tile),
                    "crop": Crop(tile.window, self.tile, self.cache_dir),
                    "placement": Placement(tile.window, 1),
                }
        else:
            yield _record(scene.sample)

    def start_epoch(self, seed: int, epoch: int, mosaic: bool) -> None:
        """Switch mosaic on or off, and make each image's augmentation a function of the epoch and a `seed` from 0."""
        self._epoch_state.copy_(torch.tensor([seed, epoch, mosaic]))

    def prepare_data(self, idx: int) -> Any:
        record = self.get_data_info(idx)
        if self.test_mode:
            data = self.pipeline(record)
            data["data_samples"].set_metainfo({key: record.get(key) for key in _FOR_SCORING})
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
