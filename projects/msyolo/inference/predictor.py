"""Images in, boxes out, for a checkpoint or an export."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from msyolo.checkpoint.card import Card
from msyolo.errors import UserError
from msyolo.imagery.scaling import scaled
from msyolo.structures import Detections

_BATCH_PIXELS = 2**23
"""Twenty images at 640 px. More gains no speed, and costs memory."""


class Network(Protocol):
    """A detector in three steps. `prepare` takes BGR images (B, H, W, 3) at their final scale."""

    runtime: str
    precision: str

    def prepare(self, images: np.ndarray) -> np.ndarray: ...

    def run(self, images: np.ndarray, score_thr: float) -> Any: ...

    def decode(self, output: Any, score_thr: float) -> list[Detections]: ...


@dataclass(frozen=True)
class Batch:
    """Images of one scaled size, on their way through the stages."""

    places: Sequence[int]  # where each stands among the caller's images
    factors: np.ndarray  # (B, 2), from scaled pixels back to each image's own
    data: Any


class Predictor:
    """Call it on images. `preprocess`, `network` and `postprocess` are the same work in three stages.

    Attributes:
        classes, imgsz, image_side, tiled: See `Card`.
        runtime: "torch", "onnxruntime" or "openvino".
        precision: That of the convolutions.
    """

    def __init__(self, network: Network, card: Card) -> None:
        self._network = network
        self.classes, self.imgsz, self.image_side, self.tiled = card.classes, card.imgsz, card.image_side, card.tiled
        self.runtime, self.precision = network.runtime, network.precision

    def __call__(self, images: Sequence[np.ndarray], score_thr: float) -> list[Detections]:
        """The detections in each BGR image (H, W, 3) of uint8, in its own pixels."""
        return self.postprocess(self.network(self.preprocess(images), score_thr), score_thr)

    def preprocess(self, images: Sequence[np.ndarray]) -> list[Batch]:
        """Scale each longer side to `imgsz`. Only equal sizes share a batch, so no image affects another's padding."""
        groups = defaultdict(list)
        for place, image in enumerate(images):
            if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
                raise UserError(f"An image must be (H, W, 3) of uint8, not {image.shape} of {image.dtype}.")
            pixels = scaled(image, self.imgsz / max(image.shape[:2]))
            groups[pixels.shape[1::-1]].append((place, pixels))
        batches = []
        for (width, height), group in groups.items():
            step = max(_BATCH_PIXELS // (width * height), 1)
            for start in range(0, len(group), step):
                places, arrays = zip(*group[start : start + step], strict=True)
                factors = np.array([images[place].shape[1::-1] for place in places]) / (width, height)
                batches.append(Batch(places, factors.astype(np.float32), self._network.prepare(np.stack(arrays))))
        return batches

    def network(self, batches: Sequence[Batch], score_thr: float) -> list[Batch]:
        return [replace(batch, data=self._network.run(batch.data, score_thr)) for batch in batches]

    def postprocess(self, batches: Sequence[Batch], score_thr: float) -> list[Detections]:
        results = {}
        for batch in batches:
            found = self._network.decode(batch.data, score_thr)
            for place, factors, each in zip(batch.places, batch.factors, found, strict=True):
                results[place] = replace(each, polygons=each.polygons * factors)
        return [results[place] for place in range(len(results))]
