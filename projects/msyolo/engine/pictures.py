"""Pictures of the detections, for `--show-dir`."""

from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from msyolo.errors import UserError
from msyolo.evaluation.drawing import draw_detections
from msyolo.evaluation.metric import to_detections
from msyolo.formats import read_image
from msyolo.registry import HOOKS


def check_outside(folder: Path, data_root: str) -> None:
    if folder.resolve().is_relative_to(Path(data_root).expanduser().resolve()):
        raise UserError(
            f"{folder} lies in the dataset, where pictures could replace its images. Choose another folder."
        )


@HOOKS.register_module()
class PicturesHook(Hook):
    """Save each test image with its detections above `score_thr`, as `out_dir`/<name>.jpg."""

    def __init__(self, out_dir: str, score_thr: float = 0.25) -> None:
        self.out_dir, self.score_thr = Path(out_dir), score_thr

    def before_test(self, runner: Runner) -> None:
        check_outside(self.out_dir, runner.test_dataloader.dataset.data_root)
        self.out_dir.mkdir(parents=True, exist_ok=True)

    def after_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        classes = runner.test_dataloader.dataset.metainfo["classes"]
        for sample in outputs:
            found = sample.pred_instances
            picture = draw_detections(
                read_image(sample.img_path), to_detections(found[found.scores >= self.score_thr]), classes
            )
            picture.save(self.out_dir / f"{sample.img_id}.jpg", quality=92)
