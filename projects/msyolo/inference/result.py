"""What a `Detector` found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio import Affine

from msyolo.errors import UserError
from msyolo.formats.parsers.dota import line_of
from msyolo.formats.writers.geojson import feature_collection
from msyolo.imagery.georeference import Georeference
from msyolo.structures import Detections
from msyolo.viz.boxes import draw_detections


@dataclass(frozen=True)
class Result(Detections):
    """`polygons` (N, 4, 2) in the image's pixels, `scores` (N,) from high to low, and `labels` (N,) into `classes`."""

    classes: Sequence[str]
    size: tuple[int, int]  # the image's width and height
    overview: NDArray[np.uint8] = field(repr=False)  # BGR, as the model saw it; shrunk for a large scene
    georeference: Georeference | None = field(default=None, repr=False)
    georeference_fault: str | None = None  # why the file's georeference is of no use
    notes: Sequence[str] = ()  # what became of the bands and values

    def __len__(self) -> int:
        return len(self.scores)

    def draw(self) -> Image.Image:
        """The image, or an overview of a large scene, with the boxes on it."""
        scale = np.divide(self.overview.shape[1::-1], self.size)
        return draw_detections(self.overview, Detections(self.polygons * scale, self.scores, self.labels), self.classes)

    def to_dota(self) -> str:
        """One `x1 y1 x2 y2 x3 y3 x4 y4 class score` per line. Spaces in a class name become hyphens, as in DOTA."""
        names = ["-".join(name.split()) for name in self.classes]
        rows = zip(self.polygons.reshape(-1, 8).tolist(), self.labels, self.scores, strict=True)
        return "".join(line_of(corners, names[label], f"{score:.4f}") for corners, label, score in rows)

    def to_geojson(self, crs: Any = None, transform: Affine | None = None) -> dict[str, Any]:
        """A FeatureCollection in longitude and latitude. For an array, give rasterio's `crs` and `transform`."""
        if crs is not None and isinstance(transform, Affine):
            return feature_collection(self, self.classes, Georeference(crs, transform))
        if crs is not None or transform is not None:
            raise UserError("Give both crs and transform, the latter as a rasterio.Affine.")
        if self.georeference is None:
            raise UserError(self.georeference_fault or "The image is not georeferenced. Give its crs and transform.")
        return feature_collection(self, self.classes, self.georeference)
