"""Mosaic and the affine warp, in one step that keeps rotated boxes true."""

from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmrotate.structures import QuadriBoxes
from numpy.typing import NDArray

from msyolo.geometry.windows import rectangle_around
from msyolo.imagery.scaling import GREY
from msyolo.registry import TRANSFORMS


def _visible_part(polygon: NDArray[np.float32], size: int) -> tuple[NDArray[np.float32], float]:
    """The share of `polygon` (4, 2) inside the canvas, and the rectangle at its own angle around that part.

    This runs for each cut box of every training image, so it calls OpenCV where `tiling.cutting` calls shapely
    and torch, which are quick only on many boxes at once.
    """
    canvas = np.array([[0, 0], [size, 0], [size, size], [0, size]], np.float32)
    hull = cv2.convexHull(polygon)
    area, part = cv2.intersectConvexConvex(hull, canvas)
    if area <= 0:
        return polygon, 0.0
    angle = np.deg2rad(cv2.minAreaRect(hull)[2])
    return rectangle_around(part.reshape(-1, 2), angle), area / cv2.contourArea(hull)


def _paste(image: NDArray[np.uint8], linear: NDArray[Any], shift: NDArray[Any], canvas: NDArray[np.uint8]) -> None:
    """Draw `image` on `canvas`, moving each point p to `linear` p + `shift`. Only the part that it covers is warped."""
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * image.shape[1::-1] @ linear.T + shift
    low, high = np.array([np.floor(corners.min(0)), np.ceil(corners.max(0))]).clip(0, len(canvas)).astype(int)
    window = canvas[low[1] : high[1], low[0] : high[0]]
    if window.size:
        # Labels put a pixel's centre at 0.5, and OpenCV at 0.
        matrix = np.column_stack([linear, shift - low + linear.sum(1) / 2 - 0.5])
        cv2.warpAffine(image, matrix, window.shape[1::-1], window, borderMode=cv2.BORDER_TRANSPARENT)


@TRANSFORMS.register_module()
class MosaicAffine(BaseTransform):
    """Lay one image, or four around a common corner, on a square canvas with a random scale, turn and shift.

    The warp has no shear, so rectangles stay rectangles. An object that the canvas cuts keeps its angle and shrinks
    to its visible part. `FolderDataset` supplies the other three images.

    Args:
        size: The canvas side.
        mosaic: The chance of four images.
        scale: The zoom is within 1 +- this.
        translate: The largest shift, as a share of `size`.
        degrees: The largest turn. Leave it 0 for upright labels, which a turn would loosen.
        min_visible: A cut object with a smaller share of its area in view is dropped.
    """

    def __init__(
        self,
        size: int = 640,
        mosaic: float = 1.0,
        scale: float = 0.5,
        translate: float = 0.1,
        degrees: float = 0.0,
        min_visible: float = 0.25,
    ) -> None:
        self.size, self.mosaic, self.min_visible = size, mosaic, min_visible
        self.scale, self.translate, self.degrees = scale, translate, degrees

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        tiles = [results, *results.pop("mix_results", [])]
        sizes = np.array([tile["img"].shape[1::-1] for tile in tiles])
        if len(tiles) == 1:
            origins = -sizes / 2
        else:
            quadrants = np.random.permutation([(0, 0), (0, 1), (1, 0), (1, 1)])[: len(tiles)]
            origins = np.random.uniform(-0.5, 0.5, 2) * self.size - sizes * quadrants
        zoom, turn = 1 + np.random.uniform(-1, 1) * self.scale, np.random.uniform(-1, 1) * self.degrees
        linear = cv2.getRotationMatrix2D((0, 0), turn, zoom)[:, :2]
        centre = (0.5 + np.random.uniform(-1, 1, 2) * self.translate) * self.size

        canvas = np.full((self.size, self.size, results["img"].shape[2]), GREY, np.uint8)
        moved = []
        for tile, origin in zip(tiles, origins, strict=True):
            shift = linear @ origin + centre
            _paste(tile["img"], linear, shift, canvas)
            moved.append(tile["gt_bboxes"].convert_to("qbox").numpy().reshape(-1, 4, 2) @ linear.T + shift)

        polygons = np.concatenate(moved).astype(np.float32)
        low, high = polygons.min(1), polygons.max(1)
        keep = ((high > 0) & (low < self.size)).all(1)
        for index in np.flatnonzero(keep & ((low < 0) | (high > self.size)).any(1)):
            polygons[index], share = _visible_part(polygons[index], self.size)
            keep[index] = share >= self.min_visible
        results.update(
            {
                key: np.concatenate([tile[key] for tile in tiles])[keep]
                for key in ("gt_bboxes_labels", "gt_ignore_flags")
            },
            gt_bboxes=QuadriBoxes(torch.from_numpy(polygons[keep]).flatten(1)),
            img=canvas,
            img_shape=canvas.shape[:2],
            mosaic_paths=[tile["img_path"] for tile in tiles],
        )
        return results
