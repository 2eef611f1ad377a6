"""Images in, boxes out, for a checkpoint or an export."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import torch

from msyolo.scoring import Detections

from .card import Card


class Network(Protocol):
    """A detector that takes BGR images (B, H, W, 3) at their final scale."""

    runtime: str
    precision: str

    def run(self, images: np.ndarray, score_thr: float) -> Any: ...

    def decode(self, output: Any, score_thr: float) -> list[Detections]: ...


@dataclass(frozen=True)
class Batch:
    """Images of one scaled size, on their way through the stages."""

    places: list[int]  # where each stands among the caller's images
    factors: np.ndarray  # (B, 2), from scaled pixels back to each image's own
    data: Any


class Predictor:
    """Call it on images. `preprocess`, `network` and `postprocess` are the same work in three stages.

    Attributes:
        classes, imgsz, image_side: See `Card`.
        runtime: "torch", "onnxruntime" or "openvino".
        precision: That of the convolutions.
    """

    def __init__(self, network: Network, card: Card) -> None:
        self._network = network
        self.classes, self.imgsz, self.image_side = card.classes, card.imgsz, card.image_side
        self.runtime, self.precision = network.runtime, network.precision

    def __call__(self, images: Sequence[np.ndarray], score_thr: float) -> list[Detections]:
        """The detections in each BGR image (H, W, 3) of uint8, in its own pixels."""
        return self.postprocess(self.network(self.preprocess(images), score_thr), score_thr)

    def preprocess(self, images: Sequence[np.ndarray]) -> list[Batch]:
        """Scale each longer side to `imgsz`. Only equal sizes share a batch, so no image affects another's padding."""
        groups = defaultdict(list)
        for place, image in enumerate(images):
            ratio = self.imgsz / max(image.shape[:2])
            size = max(round(image.shape[1] * ratio), 1), max(round(image.shape[0] * ratio), 1)
            groups[size].append(place)
        batches = []
        for (width, height), places in groups.items():
            data = np.empty((len(places), height, width, 3), np.uint8)
            for place, scaled in zip(places, data, strict=True):
                shrinks = max(images[place].shape[:2]) > self.imgsz
                method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
                cv2.resize(images[place], (width, height), scaled, interpolation=method)
            sizes = np.array([images[place].shape[1::-1] for place in places])
            batches.append(Batch(places, (sizes / (width, height)).astype(np.float32), data))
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


def load_predictor(
    path: str | Path,
    imgsz: int | None = None,
    runtime: str = "auto",
    device: str | None = None,
    precision: str = "auto",
    threads: int | None = None,
) -> Predictor:
    """Open a checkpoint or an .onnx export, without running any code that it holds."""
    from .loading import load_model

    return model_predictor(*load_model(path), imgsz, runtime, device, precision, threads)


def model_predictor(
    model: torch.nn.Module,
    card: Card,
    imgsz: int | None = None,
    runtime: str = "auto",
    device: str | None = None,
    precision: str = "auto",
    threads: int | None = None,
) -> Predictor:
    """A predictor for what `loading.load_model` or `loading.untrained_model` gives."""
    from .openmmlab import StockNetwork

    if threads:
        torch.set_num_threads(threads)
    network = StockNetwork(model, torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu")))
    return Predictor(network, Card.checked(card.classes, imgsz or card.imgsz, card.image_side))
