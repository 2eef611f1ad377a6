"""What a writer needs to know of one image."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msyolo.formats.text import printable
from msyolo.formats.writers.geojson import feature_collection
from msyolo.imagery.georeference import Georeference
from msyolo.structures import Detections


class Found(NamedTuple):
    """An image's detections, without its pixels, so that those of a whole run fit in memory.

    Attributes:
        name: What a layer calls the image: its file's name, or its `path` where names repeat.
        path: From the folder that holds all the inputs, with forward slashes.
    """

    name: str
    path: str
    size: tuple[int, int]
    detections: Detections
    classes: Sequence[str]
    georeference: Georeference | None

    def rows(self) -> Iterator[tuple[list[float], int, float]]:
        """Each box's x1, y1, ..., x4, y4 in pixels, its label and its score."""
        found = self.detections
        corners, scores = found.polygons.astype(float).reshape(-1, 8).round(2), found.scores.astype(float).round(4)
        return zip(corners.tolist(), found.labels.tolist(), scores.tolist(), strict=True)

    def features(self) -> list[dict[str, Any]]:
        """GeoJSON features that name the image. There are none without a georeference."""
        if self.georeference is None:
            return []
        features = feature_collection(self.detections, self.classes, self.georeference)["features"]
        return [each | {"properties": each["properties"] | {"image": printable(self.name)}} for each in features]
