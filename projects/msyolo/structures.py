"""What is scored: the labelled objects and the detections of one image."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Truth:
    """The labelled objects in one image."""

    polygons: np.ndarray  # (N, 4, 2), in pixels
    labels: np.ndarray  # (N,), indices into the classes
    difficult: np.ndarray  # (N,), bool

    @classmethod
    def of(cls, sample: Any) -> Self:
        """From any record with these three fields, such as a `msyolo.formats.Sample`."""
        return cls(sample.polygons, sample.labels, sample.difficult)


@dataclass(frozen=True)
class Detections:
    """What a detector found in one image, in any order."""

    polygons: np.ndarray  # (M, 4, 2), in pixels
    scores: np.ndarray  # (M,)
    labels: np.ndarray  # (M,), indices into the classes

    def take(self, index: np.ndarray) -> "Detections":
        """The detections that a mask or an array of indices selects."""
        return Detections(self.polygons[index], self.scores[index], self.labels[index])
