import numpy as np
import pytest

from msyolo import Detector
from msyolo.datasets.selection import scenes_to_score
from msyolo.engine.evaluating import detect_scenes
from msyolo.formats import read_dataset
from msyolo.inference.backends.base import Backend
from msyolo.structures import Detections, ModelInfo
from msyolo.tiling.rule import Tiling


@pytest.mark.parametrize("width", [4, 5, 8])
def test_an_evaluator_gets_the_kind_of_box_that_a_model_shows_only_when_it_runs(width, scenes):
    class Late(Backend):
        preprocess = network = staticmethod(lambda images, *_: images)

        def postprocess(self, outputs, score_thr):
            self.box_width = width
            return [Detections(np.array([[[0.0, 0], [9, 0], [9, 5], [0, 5]]]), np.ones(1), np.zeros(1, int))] * len(
                outputs
            )

    class Seen(list):
        process = list.extend

    dataset, seen = read_dataset(scenes), Seen()
    detector = Detector(Late(), ModelInfo.from_dict({"classes": dataset.classes, "imgsz": 96, "image_side": 96}))
    detect_scenes(detector, scenes_to_score(dataset, "test", None, set())[0], Tiling.of(detector.info, 0), 0.1, seen)
    assert [each.pred_instances.bboxes.shape for each in seen] == [(1, width)] * 3
