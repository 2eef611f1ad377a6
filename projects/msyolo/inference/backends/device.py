"""A YOLO-headed model on a GPU. Bytes go in, and only the boxes that survive suppression come back."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from msyolo.export.function import YOLOFunction
from msyolo.nn.replay import Replayed
from msyolo.structures import Detections

from .base import Backend
from .yolo import to_host


class DeviceBackend(Backend):
    """`network` never waits for the device. With `graphs`, it is one CUDA graph for each shape of batch."""

    batch_pixels = 16 * 640**2

    def __init__(self, model: Any, device: torch.device, precision: str, graphs: bool) -> None:
        function = YOLOFunction(model, dense=True)
        self._padding, self._suppression = function.padding, model.bbox_head.suppression
        self._function, self._device = function.to(device), device
        self.runtime, self.box_width = "cuda-graphs" if graphs else "torch", 4 + self._suppression.oriented
        # Without graphs the host sets the pace, and every cast is one more launch.
        self.precision = precision if precision != "auto" else "float16" if graphs else "float32"
        self.run = Replayed(self._forward) if graphs else self._forward
        self._threshold = cache(lambda value: torch.full((), value, device=device))
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray, score_thr: float) -> list[Detections]:
        with self._lock:  # a graph has one set of outputs
            return super().__call__(images, score_thr)

    def padded(self, image: np.ndarray) -> np.ndarray:
        height, width, bands = image.shape
        size = [self._padding.grown(side) for side in (height, width)]
        if size == [height, width]:
            return image
        canvas = np.empty((*size, bands), image.dtype)
        canvas[height:] = canvas[:, width:] = self._padding.bgr
        canvas[:height, :width] = image
        return canvas

    def preprocess(self, images: np.ndarray) -> Tensor:
        padded = [torch.from_numpy(self.padded(image)) for image in images]
        batch = torch.empty(
            len(padded), *padded[0].shape, dtype=padded[0].dtype, pin_memory=self._device.type == "cuda"
        )
        return torch.stack(padded, out=batch).to(self._device, non_blocking=True)

    @torch.no_grad()
    def network(self, inputs: Tensor, score_thr: float) -> Sequence[Tensor]:
        return self.run(inputs, self._threshold(score_thr))

    def _forward(self, images: Tensor, score_thr: Tensor) -> Sequence[Tensor]:
        images = images.flip(3).permute(0, 3, 1, 2) / 255
        if self.precision == "float32":
            return self._function(images, score_thr)
        with torch.autocast(self._device.type, getattr(torch, self.precision), cache_enabled=False):
            return self._function(images, score_thr)

    def postprocess(self, outputs: Sequence[Tensor], score_thr: float) -> list[Detections]:
        return to_host(self._suppression(outputs[0], outputs[1], score_thr))
