"""mmengine's validation and test loops, with the images run as prediction runs them."""

from typing import Any

import torch
from mmengine import runner as mmengine
from mmengine.dist import is_main_process
from mmengine.model import is_model_wrapper

from msyolo.checkpoint.building import config_info
from msyolo.datasets import FolderDataset
from msyolo.datasets.selection import scenes_to_score
from msyolo.errors import UserError
from msyolo.evaluation.metric import DetectionMetric
from msyolo.inference.backends.openmmlab import scoring_threshold
from msyolo.inference.detector import Detector
from msyolo.registry import LOOPS
from msyolo.scoring import format_table

from .evaluating import detect_scenes, tiling_for


@LOOPS.register_module()
class ValLoop(mmengine.ValLoop):
    """Scores the whole images of a `FolderDataset`, without those that the model was trained on."""

    def run(self) -> dict[str, Any]:
        return _run(self, "val")


@LOOPS.register_module()
class TestLoop(mmengine.TestLoop):
    """As `ValLoop`, for a plain `Runner.test()`."""

    def run(self) -> dict[str, Any]:
        return _run(self, "test")


def _run(loop: Any, stage: str) -> dict[str, Any]:
    runner, dataset = loop.runner, loop.dataloader.dataset
    if not isinstance(dataset, FolderDataset):
        return getattr(mmengine, type(loop).__name__).run(loop)
    info = getattr(runner, "model_info", None) or config_info(runner.cfg, dataset.metainfo)
    scenes, notes = scenes_to_score(dataset.source, dataset.split, dataset.indices, info.trained_on)
    if not scenes:
        raise UserError(f"The model was trained on every image of the {dataset.split} split, so none can be scored.")
    runner.call_hook(f"before_{stage}")
    runner.call_hook(f"before_{stage}_epoch")  # this puts any averaged weights in place
    model = runner.model.module if is_model_wrapper(runner.model) else runner.model
    model.eval()
    detector = Detector.of(model, info, runner.cfg, device=str(model.data_preprocessor.device))
    tiling, on_tiles = tiling_for(detector, scenes, dataset.tile)
    tunes, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False  # it would tune for every shape
    detect_scenes(detector, scenes, tiling, scoring_threshold(model), loop.evaluator)
    torch.backends.cudnn.benchmark = tunes
    metrics = loop.evaluator.evaluate(len(scenes))
    ours = [each for each in loop.evaluator.metrics if isinstance(each, DetectionMetric) and is_main_process()]
    runner.logger.info("\n".join([*notes, *on_tiles, *(f"\n{format_table(each.latest.scores)}" for each in ours)]))
    runner.call_hook(f"after_{stage}_epoch", metrics=metrics)
    runner.call_hook(f"after_{stage}")
    return metrics
