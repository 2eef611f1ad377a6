"""Any OpenMMLab detector as a `Backend`, through its own `test_step`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor

from msyolo.defaults import SCORE_THR
from msyolo.evaluation.metric import to_detections
from msyolo.geometry.suppression import room_for
from msyolo.nn.layout import channels_last
from msyolo.structures import Detections

from .base import Backend

_CANDIDATES_PER_OBJECT = 5


def _test_cfgs(model: Any) -> list[Any]:
    """The settings of each head and stage. A config may share one among several."""
    found = (getattr(module, "test_cfg", None) for module in model.modules())
    return list({id(each): each for each in found if each}.values())


def scoring_threshold(model: Any) -> float:
    """The lowest score that the model's config has scored."""
    return max((each.get("score_thr", 0) for each in _test_cfgs(model)), default=0)


class OpenMMLabBackend(Backend):
    """Such a detector suppresses inside its own forward pass. It may be in training, so it is left as it was found."""

    runtime, precision = "torch", "float32"

    def __init__(self, model: Any, device: torch.device) -> None:
        self._model, self._settings = channels_last(model.to(device)), _test_cfgs(model)

    def preprocess(self, images: np.ndarray) -> list[torch.Tensor]:
        return list(torch.from_numpy(images).permute(0, 3, 1, 2))

    @torch.no_grad()
    def network(self, inputs: list[torch.Tensor], score_thr: float) -> Any:
        """Crowded images are run again with higher limits, until these hold every confident object."""
        shape = tuple(inputs[0].shape[1:])
        meta = {"img_shape": shape, "ori_shape": shape, "scale_factor": (1.0, 1.0)}
        with self._restored():
            for each in self._settings:
                each.update({"score_thr": score_thr} if "score_thr" in each else {})
            while True:
                batch = {"inputs": inputs, "data_samples": [DetDataSample(metainfo=meta) for _ in inputs]}
                found = [sample.pred_instances for sample in self._model.test_step(batch)]
                if not self._make_room(max(int((each.scores > SCORE_THR).sum()) for each in found)):
                    return found

    def _make_room(self, objects: int) -> bool:
        """Raise the limits that so many objects may have reached, and tell whether there were any."""
        needed = _CANDIDATES_PER_OBJECT * objects
        limits = [(each, key) for each in self._settings for key in ("nms_pre", "max_per_img") if key in each]
        tight = [(each, key) for each, key in limits if room_for(each[key], needed) > each[key]]
        for each, key in tight:
            each[key] = max(2 * each[key], needed)
        return bool(tight)

    @contextmanager
    def _restored(self) -> Iterator[None]:
        preprocessor = self._model.data_preprocessor
        before, divisor = [dict(each) for each in self._settings], getattr(preprocessor, "pad_size_divisor", 1)
        # A config may leave the padding to its pipeline, and a neck needs sides that halve evenly.
        preprocessor.pad_size_divisor = max(divisor, 32)
        try:
            yield
        finally:
            preprocessor.pad_size_divisor = divisor
            for each, values in zip(self._settings, before, strict=True):
                each.update({key: values[key] for key in values.keys() & {"score_thr", "nms_pre", "max_per_img"}})

    def postprocess(self, outputs: Any, score_thr: float) -> list[Detections]:
        self.box_width = get_box_tensor(outputs[0].bboxes).shape[-1]
        return [to_detections(each[each.scores > score_thr]) for each in outputs]
