"""What comes before and after a YOLO-headed network, in any runtime."""

import cv2
import numpy as np
import torch

from msyolo.errors import UserError
from msyolo.geometry import rbox_to_polygon
from msyolo.geometry.suppression import Kept, Suppression
from msyolo.structures import Detections, Padding

from .base import Backend
from .runtimes import Runtime


class YOLOBackend(Backend):
    """Around a runtime's `YOLOFunction`. `side` is that of a static graph's input."""

    def __init__(self, run: Runtime, padding: Padding, suppression: Suppression, side: int = 0) -> None:
        self._run, self._padding, self._suppression = run, padding, suppression
        self.runtime, self.precision, self.box_width = run.runtime, run.precision, 4 + suppression.oriented
        self.max_side = side or self.max_side

    def preprocess(self, images: np.ndarray) -> np.ndarray:
        """BGR (B, H, W, C) of uint8 -> padded RGB (B, C, H, W) in [0, 1]."""
        count, height, width, channels = images.shape
        if max(height, width) > self.max_side:  # the model's pipeline has no resizing
            raise UserError(f"This static export takes at most {self.max_side} px. Give --imgsz to scale images.")
        batch = np.empty((count, channels, *map(self._padding.grown, (height, width))), np.float32)
        batch[:, :, height:] = batch[..., width:] = np.reshape(self._padding.pad_rgb, (-1, 1, 1))
        for image, planes in zip(images, batch, strict=True):
            for band, plane in zip(cv2.split(image)[::-1], planes, strict=True):
                np.divide(band, np.float32(255), out=plane[:height, :width])
        return batch

    def network(self, inputs: np.ndarray, score_thr: float) -> list[np.ndarray]:
        return self._run(inputs, np.array(score_thr, np.float32))

    def postprocess(self, outputs: list[np.ndarray], score_thr: float) -> list[Detections]:
        boxes, scores = map(torch.from_numpy, outputs)
        return to_host(self._suppression(boxes, scores, score_thr))


def to_host(kept: list[Kept]) -> list[Detections]:
    """In one copy from the device."""
    table = torch.column_stack([torch.cat(column) for column in zip(*kept, strict=True)]).cpu()
    return [
        Detections(rbox_to_polygon(rows[:, :5]).numpy(), rows[:, 5].numpy().copy(), rows[:, 6].long().numpy())
        for rows in table.split([len(labels) for _, _, labels in kept])
    ]
