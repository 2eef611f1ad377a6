"""The first step of a pipeline."""

from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmrotate.structures import QuadriBoxes
from numpy.typing import NDArray

from msyolo.formats import read_image
from msyolo.registry import TRANSFORMS


@TRANSFORMS.register_module()
class LoadSample(BaseTransform):
    """Load an image (BGR) and its `qbox` labels, both scaled so that the longer side is `size`.

    Args:
        size: None keeps the image's own size.
        cache_mb: Scaled images are kept in memory up to this much, in each loader process.
    """

    def __init__(self, size: int | None = None, cache_mb: int = 0) -> None:
        self.size = size
        self._room = cache_mb * 2**20
        self._cache: dict[str, tuple[NDArray[np.uint8], tuple[int, int]]] = {}

    def _read(self, path: str) -> tuple[NDArray[np.uint8], tuple[int, int]]:
        """The scaled image, and the original's height and width."""
        if path in self._cache:
            return self._cache[path][0].copy(), self._cache[path][1]
        image: Any = read_image(path)
        height, width = image.shape[:2]
        if self.size is not None:
            ratio = self.size / max(height, width)
            size = max(round(width * ratio), 1), max(round(height * ratio), 1)
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if ratio < 1 else cv2.INTER_LINEAR)
        if image.nbytes <= self._room:
            self._room -= image.nbytes
            self._cache[path] = image.copy(), (height, width)
        return image, (height, width)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, (height, width) = self._read(results["img_path"])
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
