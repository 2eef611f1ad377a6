"""A config's test pipeline, applied to bare pixels."""

from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from numpy.typing import NDArray

from msyolo.config.editing import kind, scope_of
from msyolo.config.sizing import pixel_steps
from msyolo.imagery.scaling import Input, scaled


class PipelineInput:
    """From pixels to a network's input through a config's own test pipeline, where `ModelInfo` cannot express it."""

    def __init__(self, cfg: Config) -> None:
        steps = pixel_steps(cfg)
        self._size = steps[0]["size"] if kind(steps[0]) == "LoadSample" else None
        with DefaultScope.overwrite_default_scope(scope_of(cfg)):
            self._steps = Compose(steps[1:] if self._size else steps)

    def __call__(self, pixels: NDArray[Any]) -> Input:
        image = scaled(pixels, self._size / max(pixels.shape[:2])) if self._size else pixels.copy()
        results = self._steps({"img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]})
        x, y = np.divide(image.shape[1::-1], pixels.shape[1::-1]) * results.get("scale_factor", 1)
        return results["img"], (x, y)
