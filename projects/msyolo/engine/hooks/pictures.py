"""Pictures of the detections, for `--show-dir`."""

from pathlib import Path
from typing import Any

from mmengine.dist import get_dist_info
from mmengine.hooks import Hook
from mmengine.runner import Runner

from msyolo.datasets.crops import RecordReader
from msyolo.defaults import SCORE_THR
from msyolo.evaluation.metric import to_detections
from msyolo.files import check_outside, replacing
from msyolo.registry import HOOKS
from msyolo.viz.boxes import draw_detections


@HOOKS.register_module()
class PicturesHook(Hook):
    """Save each test image, or each tile of a scene, with its detections above `SCORE_THR`, as `out_dir`/<name>.jpg."""

    def __init__(self, out_dir: str) -> None:
        self.out_dir = Path(out_dir)
        self._reader = RecordReader()

    def before_test(self, runner: Runner) -> None:
        check_outside(self.out_dir, *runner.test_dataloader.dataset.folders)
        self.out_dir.mkdir(parents=True, exist_ok=True)

    def after_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        loader = runner.test_dataloader
        classes = loader.dataset.metainfo["classes"]
        rank, processes = get_dist_info()
        # The sampler pads the last round with repeats, which another process is drawing.
        own = len(range(rank, len(loader.dataset), processes))
        for sample in outputs[: max(own - batch_idx * loader.batch_sampler.batch_size, 0)]:
            found, image = to_detections(sample.pred_instances), self._reader.read(sample.img_path, sample.crop)
            picture = draw_detections(image, found.take(found.scores >= SCORE_THR), classes)
            with replacing(self.out_dir / f"{sample.img_id}.jpg") as partial:
                picture.save(partial, "JPEG", quality=92)
