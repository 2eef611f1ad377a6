"""The one interface to a model."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from msyolo.structures import Detections


class Backend(ABC):
    """From images (B, H, W, C) at their final scale to the detections in each. The stages can be timed apart.

    The channels are BGR, or any other number of bands in reverse.

    Attributes:
        runtime: "torch", "onnxruntime" or "openvino".
        precision: That of the convolutions.
        box_width: The numbers in one of the model's own boxes: 4 if upright, 5 if rotated, 8 for corners.
        batch_pixels: How many pixels a batch should hold.
    """

    runtime: str
    precision: str
    box_width = 5
    batch_pixels = 1_500_000  # eight tiles of 416 px, or one of 1024 px

    def __call__(self, images: np.ndarray, score_thr: float) -> list[Detections]:
        return self.postprocess(self.network(self.preprocess(images), score_thr), score_thr)

    def padded(self, image: np.ndarray) -> np.ndarray:
        """One image (H, W, C), grown in a way that changes no result and lets more images share a batch."""
        return image

    @abstractmethod
    def preprocess(self, images: np.ndarray) -> Any: ...

    @abstractmethod
    def network(self, inputs: Any, score_thr: float) -> Any: ...

    @abstractmethod
    def postprocess(self, outputs: Any, score_thr: float) -> list[Detections]: ...
