"""Images in, boxes out, for a checkpoint or an export."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from msyolo.errors import UserError
from msyolo.formats.scaling import scaled
from msyolo.scoring import Detections

from .card import Card
from .exported import read_export
from .graph import YOLOFunction, to_onnx
from .runtimes import Session, TorchSession, open_session
from .yolo import YOLONetwork

RUNTIMES = ("auto", "torch", "onnxruntime", "openvino")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")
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


def load_predictor(
    path: str | Path,
    imgsz: int | None = None,
    runtime: str = "auto",
    device: str | None = None,
    precision: str = "auto",
    threads: int | None = None,
) -> Predictor:
    """Open a checkpoint or an .onnx export, without running any code that it holds.

    Args:
        imgsz: The longer side of the network's input. By default, the size that it was trained at.
        runtime: One of `RUNTIMES`. "auto" is PyTorch on a GPU and for MMRotate's heads, and otherwise OpenVINO.
        device: A PyTorch device. By default CUDA, where there is one and PyTorch runs the model.
        precision: One of `PRECISIONS`, for the convolutions. Boxes and HFDSA's attention stay in float32.
        threads: By default, as many as PyTorch uses.
    """
    if Path(path).suffix.lower() != ".onnx":
        from .loading import load_model  # OpenMMLab takes seconds to import, and an export needs none of it

        return model_predictor(*load_model(path), imgsz, runtime, device, precision, threads)
    where = _prepare(runtime, device or "cpu", precision, threads)
    if runtime == "torch" or where.type != "cpu":
        raise UserError(f"{path} runs on the CPU, in openvino or onnxruntime. For PyTorch, give the checkpoint.")
    graph, card, padding, selection = read_export(path)
    card = card.resized(imgsz)
    return Predictor(YOLONetwork(open_session(graph, runtime, precision, threads), padding, selection), card)


def model_predictor(
    model: Any,
    card: Card,
    imgsz: int | None = None,
    runtime: str = "auto",
    device: str | None = None,
    precision: str = "auto",
    threads: int | None = None,
) -> Predictor:
    """A predictor for what `loading.load_model` or `loading.untrained_model` gives. See `load_predictor`."""
    from .openmmlab import StockNetwork, has_yolo_head, is_all_yolo

    where, card = _prepare(runtime, device, precision, threads), card.resized(imgsz)
    if not has_yolo_head(model):
        if runtime not in ("auto", "torch") or precision not in ("auto", "float32"):
            raise UserError("A detector without a YOLO head runs only in torch, in float32.")
        return Predictor(StockNetwork(model, where), card)
    function = YOLOFunction(model)
    session: Session
    if runtime == "torch" or (runtime == "auto" and (where.type != "cpu" or not is_all_yolo(model))):
        session = TorchSession(function, where, precision)
    elif where.type == "cpu":
        session = open_session(to_onnx(function).SerializeToString(), runtime, precision, threads)
    else:
        raise UserError(f"{runtime} runs on the CPU, not on {device}.")
    return Predictor(YOLONetwork(session, function.padding, model.bbox_head.selection), card)


def _prepare(runtime: str, device: str | None, precision: str, threads: int | None) -> torch.device:
    """Check the choices, set PyTorch's threads, and find the device."""
    for name, value, choices in (("runtime", runtime, RUNTIMES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise UserError(f"{name} is {value!r}, but must be one of {', '.join(choices)}.")
    if threads is not None:
        if threads < 1:
            raise UserError(f"threads must be 1 or more, not {threads}.")
        torch.set_num_threads(threads)
    default = "cuda" if runtime in ("auto", "torch") and torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device or default).device
    except (RuntimeError, AssertionError, ImportError):  # which of them depends on the kind of device
        raise UserError(f"This machine has no device {device!r}. Give one such as cpu or cuda:0.") from None
