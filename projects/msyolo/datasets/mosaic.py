"""Mosaic, cropping and the affine warp, in one step that keeps rotated boxes true."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmrotate.structures import QuadriBoxes
from numpy.typing import NDArray

from msyolo.geometry.windows import rectangle_around
from msyolo.imagery.scaling import GREY
from msyolo.registry import TRANSFORMS

_QUADRANTS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
_AROUND = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


class _Place(NamedTuple):
    """An image's point p goes to `linear` p + `shift`, and shows only between the two corners of `cell` (2, 2)."""

    linear: NDArray[Any]
    shift: NDArray[Any]
    cell: NDArray[Any]


def _span(image: NDArray[Any], linear: NDArray[Any]) -> NDArray[Any]:
    """The least and the greatest corner (2, 2) of what `linear` makes of an image."""
    corners = _QUADRANTS * image.shape[1::-1] @ linear.T
    return np.array([corners.min(0), corners.max(0)])


def _visible_part(polygon: NDArray[np.float32], cell: NDArray[Any]) -> tuple[NDArray[np.float32], float]:
    """The rectangle at its own angle around the part of `polygon` (4, 2) inside `cell`, and that part's share.

    This runs for each cut box of every training image, so it calls OpenCV where `tiling.cutting` calls shapely
    and torch, which are quick only on many boxes at once.
    """
    hull = cv2.convexHull(polygon)
    area, part = cv2.intersectConvexConvex(hull, cell[_AROUND, [0, 1]].astype(np.float32))
    if area <= 0:
        return polygon, 0.0
    angle = np.deg2rad(cv2.minAreaRect(hull)[2])
    return rectangle_around(part.reshape(-1, 2), angle), area / cv2.contourArea(hull)


def _paste(image: NDArray[np.uint8], place: _Place, canvas: NDArray[np.uint8]) -> None:
    """Only the part of the cell that the image covers is warped."""
    low, high = _span(image, place.linear) + place.shift
    low, high = np.array([np.floor(low), np.ceil(high)]).clip(*place.cell).astype(int)
    window = canvas[low[1] : high[1], low[0] : high[0]]
    if window.size:
        # Labels put a pixel's centre at 0.5, and OpenCV at 0.
        matrix = np.column_stack([place.linear, place.shift - low + place.linear.sum(1) / 2 - 0.5])
        cv2.warpAffine(image, matrix, window.shape[1::-1], window, borderMode=cv2.BORDER_TRANSPARENT)


@TRANSFORMS.register_module()
class MosaicAffine(BaseTransform):
    """Lay one image or four on a square canvas, with a random scale, turn and shift.

    The warp has no shear, so rectangles stay rectangles. An object that is cut keeps its angle and shrinks to its
    visible part. `FolderDataset` supplies the other three images.

    Args:
        size: The input size, and the canvas side.
        mosaic: The chance of four images.
        scale: The zoom is within 1 +- this.
        translate: The largest shift, as a share of the canvas.
        degrees: The largest turn. Leave it 0 for upright labels, which a turn would loosen.
        min_visible: A cut object with a smaller share of its area in view is dropped.
        focus: With None, the four images meet at a corner and are warped as one, as in the papers. Otherwise each
            has a part of the canvas and a warp of its own, and this is the chance that it is moved to show an object.
        transpose: The chance that x and y are swapped. With flips, that gives every quarter turn.
        crop: A canvas side in place of `size`. The images keep their scale, so less of them is seen.
    """

    def __init__(
        self,
        size: int = 640,
        mosaic: float = 1.0,
        scale: float = 0.5,
        translate: float = 0.1,
        degrees: float = 0.0,
        min_visible: float = 0.25,
        focus: float | None = None,
        transpose: float = 0.0,
        crop: int | None = None,
    ) -> None:
        self.side, self.mosaic, self.min_visible, self.focus = crop or size, mosaic, min_visible, focus
        self.scale, self.translate, self.degrees, self.transpose = scale, translate, degrees, transpose

    def partners(self) -> int:
        """Draw how many other images the next call wants in its "mix_results"."""
        return 3 * (np.random.random() < self.mosaic)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        tiles = [results, *results.pop("mix_results", [])]
        images = [tile["img"] for tile in tiles]
        objects = [tile["gt_bboxes"].convert_to("qbox").numpy().reshape(-1, 4, 2) for tile in tiles]
        places = self._at_one_corner(images) if self.focus is None else self._in_cells(images, objects, self.focus)
        canvas = np.full((self.side, self.side, images[0].shape[2]), GREY, np.uint8)
        moved = []
        for image, polygons, place in zip(images, objects, places, strict=True):
            _paste(image, place, canvas)
            moved.append(self._moved(polygons, place))
        polygons, keep = map(np.concatenate, zip(*moved, strict=True))
        results.update(
            {
                key: np.concatenate([tile[key] for tile in tiles])[keep]
                for key in ("gt_bboxes_labels", "gt_ignore_flags")
            },
            gt_bboxes=QuadriBoxes(torch.from_numpy(polygons[keep]).flatten(1)).convert_to(type(results["gt_bboxes"])),
            img=canvas,
            img_shape=canvas.shape[:2],
            mosaic_paths=[tile["img_path"] for tile in tiles],
        )
        return results

    def _linear(self) -> NDArray[Any]:
        zoom, turn = 1 + np.random.uniform(-1, 1) * self.scale, np.random.uniform(-1, 1) * self.degrees
        linear = cv2.getRotationMatrix2D((0, 0), turn, zoom)[:, :2]
        return linear[::-1] if self.transpose and np.random.random() < self.transpose else linear

    def _at_one_corner(self, images: Sequence[NDArray[Any]]) -> Iterator[_Place]:
        sizes = np.array([image.shape[1::-1] for image in images])
        if len(images) == 1:
            origins = -sizes / 2
        else:
            quadrants = np.random.permutation(_QUADRANTS)[: len(images)]
            origins = np.random.uniform(-0.5, 0.5, 2) * self.side - sizes * quadrants
        linear, centre = self._linear(), (0.5 + np.random.uniform(-1, 1, 2) * self.translate) * self.side
        for origin in origins:
            yield _Place(linear, linear @ origin + centre, np.array([[0, 0], [self.side, self.side]]))

    def _in_cells(
        self, images: Sequence[NDArray[Any]], objects: Sequence[NDArray[Any]], focus: float
    ) -> Iterator[_Place]:
        edges = np.array([(0, 0), np.random.uniform(0.25, 0.75, 2) * self.side, (self.side, self.side)], int)
        quarters = [edges[[each, each + 1], [0, 1]] for each in np.random.permutation(_QUADRANTS)]
        for image, polygons, cell in zip(images, objects, quarters if images[1:] else [edges[::2]], strict=False):
            linear = self._linear()
            # Between these shifts the image fills the cell or, if it is smaller, lies inside it.
            least, most = np.sort(cell - _span(image, linear), 0) + self.translate * (cell - cell[::-1])
            shift = np.random.uniform(least, most)
            if len(polygons) and np.random.random() < focus:
                chosen = polygons[np.random.randint(len(polygons))] @ linear.T
                shift = np.random.uniform(*np.sort(cell - [chosen.min(0), chosen.max(0)], 0)).clip(least, most)
            yield _Place(linear, shift, cell)

    def _moved(self, polygons: NDArray[Any], place: _Place) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """An image's objects (N, 4, 2) on the canvas, and which of them to keep."""
        polygons = (polygons @ place.linear.T + place.shift).astype(np.float32)
        (start, end), low, high = place.cell, polygons.min(1), polygons.max(1)
        keep = ((high > start) & (low < end)).all(1)
        for index in np.flatnonzero(keep & ((low < start) | (high > end)).any(1)):
            polygons[index], share = _visible_part(polygons[index], place.cell)
            keep[index] = share >= self.min_visible
        return polygons, keep
