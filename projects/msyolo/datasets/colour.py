"""Colour jitter."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from msyolo.registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomHSV(BaseTransform):
    """Turn the hue by up to `hue` of the circle, and multiply saturation and value by up to 1 +- their gains.

    MMDetection's HSV transform adds offsets instead, which would tint a grey SAR image. Other than three
    channels have no hue, and get only the changes of the value. Before its gain, the value is raised to a power
    between 1 / `gamma` and `gamma`.
    """

    def __init__(self, hue: float = 0.015, saturation: float = 0.7, value: float = 0.4, gamma: float = 1.0) -> None:
        self.gains, self.gamma = np.array([hue, saturation, value]), gamma

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        hue, saturation, value = np.random.uniform(-1, 1, 3) * self.gains
        levels = np.arange(256)
        toned = levels if self.gamma == 1 else 255 * (levels / 255) ** self.gamma ** np.random.uniform(-1, 1)
        if results["img"].shape[2] != 3:
            results["img"] = cv2.LUT(results["img"], (toned * (1 + value)).clip(0, 255).round().astype(np.uint8))
            return results
        table = np.stack([np.rint(levels + 180 * hue) % 180, levels * (1 + saturation), toned * (1 + value)], 1)
        hsv = cv2.LUT(
            cv2.cvtColor(results["img"], cv2.COLOR_BGR2HSV), table.clip(0, 255).round().astype(np.uint8)[None]
        )
        results["img"] = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
        return results
