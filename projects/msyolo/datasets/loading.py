"""The first step of a pipeline."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmrotate.structures import QuadriBoxes
from numpy.typing import NDArray

from msyolo.errors import UserError
from msyolo.imagery.scaling import scaled
from msyolo.registry import TRANSFORMS
from msyolo.tiling.cutting import show_only

from .crops import RecordReader


@TRANSFORMS.register_module()
class LoadSample(BaseTransform):
    """Load an image (BGR, or bands in reverse) and its `qbox` labels, both scaled so that the longer side is `size`.

    A tile of a scene is read from its window, and padded to a square so that it keeps the scale of the other tiles.

    Args:
        size: None keeps the image's own size.
        cache_mb: Scaled images are kept in memory up to this much, in each loader process.
    """

    def __init__(self, size: int | None = None, cache_mb: int = 0) -> None:
        self.size = size
        self._room = cache_mb * 2**20
        self._cache: dict[tuple[str, Any, Any], tuple[NDArray[np.uint8], tuple[int, int]]] = {}
        self._reader = RecordReader()

    def _read(self, record: dict[str, Any]) -> tuple[NDArray[np.uint8], tuple[int, int]]:
        """The scaled image, and the original's height and width."""
        if "img" in record:  # an earlier step has loaded it
            height, width = record["img"].shape[:2]
            return scaled(record["img"], self.size / max(height, width) if self.size else 1), (height, width)
        key = record["img_path"], record.get("crop"), record.get("area")
        if key in self._cache:
            return self._cache[key][0].copy(), self._cache[key][1]
        image: Any = show_only(self._reader.read(record), record.get("area"))
        height, width = image.shape[:2]
        if self.size is not None:
            image = scaled(image, self.size / max(height, width))
        if image.nbytes <= self._room:
            self._room -= image.nbytes
            self._cache[key] = image.copy(), (height, width)
        return image, (height, width)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, (height, width) = self._read(results)
        factors = image.shape[1] / width, image.shape[0] / height
        instances = results.get("instances", [])
        corners = np.array([each["bbox"] for each in instances]).reshape(-1, 4, 2) * factors
        results.update(
            img=image,
            img_shape=image.shape[:2],
            ori_shape=(height, width),
            scale_factor=factors,
            gt_bboxes=QuadriBoxes(torch.from_numpy(corners).flatten(1), dtype=torch.float32),
            gt_bboxes_labels=np.array([each["bbox_label"] for each in instances], np.int64),
            gt_ignore_flags=np.array([each["ignore_flag"] for each in instances], bool),
        )
        return results


@TRANSFORMS.register_module()
class LoadImageFromFile(LoadSample):
    """`LoadSample` at the image's own size, to start a test pipeline.

    OpenMMLab's inference functions look for a first step of this name, and replace it to load an array or a patch.
    """

    def __init__(self, **arguments: Any) -> None:
        if arguments:
            raise UserError(f"msyolo.LoadImageFromFile takes no {', '.join(arguments)}. Set it on the next step.")
        super().__init__()
