"""What a `Detector` found in one image."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio import Affine
from tabulate import tabulate

from msyolo.errors import UserError
from msyolo.formats.classes import Classes
from msyolo.formats.parsers.dota import line_of
from msyolo.formats.writers.geojson import feature_collection
from msyolo.imagery.georeference import Georeference
from msyolo.structures import Detections
from msyolo.viz.boxes import draw_detections

_PRINTED_ROWS, _NOTEBOOK_SIDE = 10, 1024


class Detection(NamedTuple):
    """One object. `polygon` is (4, 2), in the image's pixels, and `name` is that of the class `label`."""

    polygon: np.ndarray
    score: float
    label: int
    name: str


@dataclass(frozen=True, repr=False)
class Result(Detections):
    """`polygons` (N, 4, 2) in the image's pixels, `scores` (N,) from high to low, and `labels` (N,) into `classes`."""

    classes: Sequence[str]
    size: tuple[int, int]  # the image's width and height
    overview: NDArray[np.uint8]  # BGR, as the model saw it; shrunk for a large scene
    georeference: Georeference | None = None
    georeference_fault: str | None = None  # why the file's georeference is of no use
    notes: Sequence[str] = ()  # what became of the bands and values

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Any:
        """One `Detection` for a number; a `Result` on the same image for a slice, a mask or a list of numbers."""
        if isinstance(index, Integral):
            label = int(self.labels[int(index)])
            return Detection(self.polygons[int(index)], float(self.scores[int(index)]), label, self.classes[label])
        return replace(self, **vars(self.take(index)))

    def __iter__(self) -> Iterator[Detection]:
        return (self[index] for index in range(len(self)))

    def filter(self, classes: str | Sequence[str] | None = None, score_thr: float = 0) -> Self:
        """The objects of the named classes that score `score_thr` or more."""
        names = self.classes if classes is None else [classes] if isinstance(classes, str) else classes
        known = Classes(self.classes)
        labels = [known.find(str(name)) for name in names]
        if None in labels:
            raise UserError(f"There is no class {names[labels.index(None)]!r}. Choose from {', '.join(self.classes)}.")
        return self[np.isin(self.labels, np.array(labels)) & (self.scores >= score_thr)]

    def __repr__(self) -> str:
        """The first objects' centres and sides, in pixels."""
        lines = [f"{len(self)} object{'s' * (len(self) != 1)} in {self.size[0]} x {self.size[1]} px"]
        rows = []
        for polygon, score, _, name in self[:_PRINTED_ROWS]:
            sides = sorted(np.linalg.norm(np.diff(polygon[:3], axis=0), axis=1), reverse=True)
            rows.append([name, f"{score:.3f}", *(f"{value:.1f}" for value in (*polygon.mean(0), *sides))])
        if rows:
            header, align = ["class", "score", "x", "y", "length", "width"], ["left", *["right"] * 5]
            lines.append(tabulate(rows, header, disable_numparse=True, colalign=align))
        return "\n".join(lines + [f"and {len(self) - len(rows)} more"] * (len(self) > len(rows)))

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        picture, file = self.draw(), io.BytesIO()
        picture.thumbnail((_NOTEBOOK_SIDE, _NOTEBOOK_SIDE))
        picture.save(file, "PNG")
        return file.getvalue()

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
