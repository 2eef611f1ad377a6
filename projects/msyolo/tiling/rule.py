"""The one rule for whether and how an image is cut into windows. docs/scenes.md states it.

Training chooses a `Tiling` from its own labels, and the checkpoint records it. From then on, only an image's size
counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from msyolo.errors import UserError
from msyolo.formats import Sample
from msyolo.formats.records import median_side
from msyolo.geometry.tiles import tile_windows
from msyolo.structures import ModelInfo

_SLACK = 1.5  # an image up to this many times a window's side is scaled whole
_TOO_MANY = 0.2  # the share of their objects that images may lose by being shrunk
# In an image longer than the first number, an object is lost if it is shrunk to a width below the second.
_LEAST_WIDTHS = ((2048, 16), (1024, 5))
_MIN_TILE, _MAX_TILE = 32, 13_000  # the larger is about the most that is decoded at once
_ANY_SIZE = 2**31


def default_overlap(side: int) -> int:
    return side // 4


def check_overlap(overlap: int, side: int) -> None:
    if not 0 <= overlap <= 0.75 * side:
        raise UserError(f"The overlap must be from 0 to three quarters of the {side} px tile, not {overlap} px.")


@dataclass(frozen=True)
class Tiling:
    """An image whose longer side is up to `whole_up_to` is scaled whole. Any other is cut, or padded, to `side` px.

    With an `area` in the image's pixels, only the windows near it are used.
    """

    side: int
    whole_up_to: int
    overlap: int
    area: shapely.Geometry | None = None

    @classmethod
    def of(cls, info: ModelInfo, tile: int | None = None, overlap: int | None = None) -> Self:
        """A model's own, unless `tile` overrules it with a side, or with 0 for whole images."""
        return cls._chosen(info.image_side, 0 if info.tiled else info.whole_up_to or 1, tile, overlap)

    @classmethod
    def for_training(cls, samples: Sequence[Sample], imgsz: int | None, tile: int | None = None) -> Self:
        """Images are scaled whole to `imgsz` px unless that loses too many objects. None never scales them."""
        side = median_side(samples)
        if imgsz and _loses_too_many(samples, imgsz):
            return cls._chosen(side if tile == 0 else imgsz, 0, tile)
        large = [sample for sample in samples if sample.longer_side > _SLACK * side]
        # A few large images among small ones are photographs of large objects, or else scenes.
        are_scenes = imgsz and _loses_too_many(large, imgsz)
        return cls._chosen(side, 1 if are_scenes else max(sample.longer_side for sample in samples), tile)

    @classmethod
    def _chosen(cls, side: int, whole_up_to: int, tile: int | None, overlap: int | None = None) -> Self:
        if tile and not (isinstance(tile, int) and _MIN_TILE <= tile <= _MAX_TILE):
            raise UserError(f"A tile must be from {_MIN_TILE} to {_MAX_TILE:,} px, or 0 for whole images, not {tile}.")
        if tile is not None:
            side, whole_up_to = (tile, 0) if tile else (side, _ANY_SIZE)
        overlap = default_overlap(side) if overlap is None else overlap
        check_overlap(overlap, side)
        return cls(side, whole_up_to and max(whole_up_to, int(_SLACK * side)), overlap)

    def is_whole(self, width: int, height: int) -> bool:
        return max(width, height) <= self.whole_up_to

    def windows(self, width: int, height: int) -> NDArray[np.int64]:
        """(T, 4) x1, y1, x2, y2, row by row."""
        if self.is_whole(width, height):
            return np.array([[0, 0, width, height]])
        windows = tile_windows(width, height, self.side, self.overlap)
        if self.area is None:
            return windows
        return windows[shapely.intersects(self.area.buffer(self.overlap / 2), shapely.box(*windows.T))]

    def notes(self, sizes: Sequence[tuple[int, int]], imgsz: int) -> list[str]:
        """What becomes of images of these widths and heights, and how to overrule it, if that may surprise."""
        whole = [max(size) for size in sizes if self.is_whole(*size)]
        if len(whole) < len(sizes):
            which = f"Images over {self.whole_up_to} px" if self.whole_up_to else "Images"
            return [
                f"{which} are read as {self.side} px tiles that overlap by {self.overlap} px, so that objects keep "
                "the scale of training. --tile 0 scales images whole, and --tile PX sets another side."
            ]
        if max(whole, default=0) > 3 * imgsz:
            return [f"Images of up to {max(whole)} px are shrunk to {imgsz} px. To keep small objects, give --tile PX."]
        return []


def _loses_too_many(samples: Sequence[Sample], imgsz: int) -> bool:
    """Whether too many objects vanish when the images are shrunk to `imgsz` px. With no objects, size alone tells."""
    large = lost = 0
    for sample in samples:
        side = sample.longer_side
        least = next((width for limit, width in _LEAST_WIDTHS if side > max(limit, _SLACK * imgsz)), None)
        if least is not None:
            widths = np.linalg.norm(sample.polygons - np.roll(sample.polygons, 1, axis=1), axis=2).min(1)
            large, lost = large + 1, lost + int((widths * imgsz / side < least).sum())
    objects = sum(len(sample.labels) for sample in samples)
    return lost > _TOO_MANY * objects if objects else large > 0
