"""The steps of a row from another tool, as `benchmark.jobs` has them for ours."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import Evaluator

from msyolo.analysis.complexity import count
from msyolo.benchmark.files import read_json, write_json
from msyolo.benchmark.jobs import check_unseen, outcome, speed_of, trained_here, update_clock
from msyolo.benchmark.selection import Selection, spread
from msyolo.benchmark.suite import Row
from msyolo.datasets.dataset import FolderDataset
from msyolo.engine.evaluating import detect_scenes, tiling_for
from msyolo.errors import UserError
from msyolo.evaluation.metric import DetectionMetric
from msyolo.evaluation.reading import read_results
from msyolo.evaluation.report import write_report
from msyolo.evaluation.results import Results
from msyolo.files import replacing
from msyolo.inference.backends.base import Backend
from msyolo.inference.detector import Detector
from msyolo.structures import Detections, ModelInfo

from .images import examples, training_images
from .library import import_ultralytics, write_dataset

WEIGHTS = "last.pt"

_DESCRIPTION = "model.json"
_IMGSZ, _EPOCHS, _BATCH = 640, 100, 16  # Ultralytics' defaults
_SCORED_FROM, _MAX_BOXES = 0.001, 2000  # as for our YOLO heads


def train_peer(row: Row, seed: int, data: Selection, folder: Path) -> dict[str, Any]:
    """Train on the images and tiles that a row of ours gets at this size, or go on with the run in `folder`."""
    folder, imgsz, epochs = folder.resolve(), row.imgsz or _IMGSZ, row.epochs or _EPOCHS
    last, indices = folder / WEIGHTS, spread(len(data.trainable), row.train_images)
    with _ultralytics(folder / "scratch") as ultralytics:
        start = last if last.exists() else row.config if row.config.suffix else f"{row.config}.yaml"
        model = _open(ultralytics, start)
        if not last.exists() or model.ckpt["epoch"] + 1 < epochs:
            images = training_images(data.dataset, data.train_split, indices, imgsz, model.task == "detect")
            layout = write_dataset(examples(images), data.dataset.classes, model.task == "obb")
            known = images.training_set.learned() | images.pixels
            _watch(model, ModelInfo.from_dict({**known, "classes": data.dataset.classes, "imgsz": imgsz}), images, last)
            update_clock(last)
            model.train(
                **row.args,
                **{"data": layout, "imgsz": imgsz, "epochs": epochs, "batch": row.batch or _BATCH, "seed": seed},
                **{"val": False, "patience": 0, "plots": False, "project": str(Path.cwd()), "exist_ok": True},
                device=row.device,
                resume=last.exists(),
            )
    schedule = {"epochs": epochs, "imgsz": imgsz, "shortened": epochs < _EPOCHS}
    started = {"pretraining": row.config.name if row.config.suffix else "none", "ultralytics": ultralytics.__version__}
    return schedule | started | read_json(folder / _DESCRIPTION)["training"] | trained_here(last, len(indices))


@contextmanager
def _ultralytics(scratch: Path) -> Iterator[Any]:
    """Whatever it writes goes into `scratch`, which is then removed."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        with chdir(scratch):
            yield import_ultralytics(".")
    finally:
        shutil.rmtree(scratch)


def _open(ultralytics: Any, source: str | Path) -> Any:
    try:
        model = ultralytics.YOLO(source)
    except (FileNotFoundError, ConnectionError) as error:
        raise UserError(f"Ultralytics cannot give the model {Path(source).name}: {error}") from None
    if type(model) is not ultralytics.YOLO or model.task not in ("detect", "obb"):
        raise UserError(f"{source} is not a YOLO detector of upright or oriented boxes.")
    return model


def _watch(model: Any, info: ModelInfo, images: FolderDataset, last: Path) -> None:
    """Check what the trainer has loaded, and keep each epoch's weights as `last`."""
    threads, log = torch.get_num_threads(), last.with_name("results.csv")

    def started(trainer: Any) -> None:
        if (loaded := len(trainer.train_loader.dataset)) != len(images):
            raise UserError(f"Ultralytics reads only {loaded} of the {len(images)} images that the other rows get.")
        torch.set_num_threads(threads)  # it would take one fewer than the machine has
        if last.exists():
            shutil.copyfile(log, trainer.csv)
        training = {"optimizer": type(trainer.optimizer).__name__, "batch": trainer.batch_size, "tiled": info.tiled}
        write_json(last.with_name(_DESCRIPTION), {"info": info.to_dict(), "training": training})

    def saved(trainer: Any) -> None:
        shutil.copyfile(trainer.csv, log)
        with replacing(last) as partial:  # its own file is written in place
            shutil.copyfile(trainer.last, partial)
        print(f"Epoch {trainer.epoch + 1}/{trainer.epochs}", flush=True)

    model.add_callback("on_train_start", started)
    model.add_callback("on_model_save", saved)


class _PeerBackend(Backend):
    """Its own `predict`, on one window at a time: it cuts a batch's suppression short after a time limit."""

    runtime, precision, batch_pixels = "torch", "float32", 0

    def __init__(self, model: Any, imgsz: int, device: str | None) -> None:
        self.model, self.box_width = model, 5 if model.task == "obb" else 4
        self._predict = partial(model.predict, imgsz=imgsz, device=device, max_det=_MAX_BOXES, verbose=False)
        threads = torch.get_num_threads()
        self._predict(np.zeros((imgsz, imgsz, 3), np.uint8))  # makes its predictor, which picks a thread count
        torch.set_num_threads(threads)

    def preprocess(self, images: np.ndarray) -> list[np.ndarray]:
        return list(images)

    def network(self, inputs: list[np.ndarray], score_thr: float) -> Any:
        return self._predict(inputs, conf=score_thr)

    def postprocess(self, outputs: Any, score_thr: float) -> list[Detections]:
        found = []
        for each in outputs:
            boxes = (each.obb if self.box_width == 5 else each.boxes).cpu().numpy()
            corners = boxes.xyxyxyxy if self.box_width == 5 else boxes.xyxy[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
            found.append(Detections(corners, boxes.conf, boxes.cls.astype(np.int64)))
        return found


@contextmanager
def _detector(row: Row, checkpoint: Path) -> Iterator[Any]:
    checkpoint = checkpoint.resolve()
    info = ModelInfo.from_dict(read_json(checkpoint.with_name(_DESCRIPTION))["info"])
    with TemporaryDirectory() as scratch, _ultralytics(Path(scratch, "peer")) as ultralytics:
        from ultralytics.utils import nms

        # Its validation reports a box under every class that passes, as ours does. Its `predict` has no such option.
        nms.non_max_suppression = partial(nms.non_max_suppression, multi_label=True)
        yield Detector(_PeerBackend(_open(ultralytics, checkpoint), info.imgsz, row.device), info)


def score_peer(row: Row, checkpoint: Path, data: Selection, folder: Path) -> dict[str, Any]:
    """The last epoch's weights, through the tiling, merging and scoring that our rows get."""
    metric = DetectionMetric()
    with _detector(row, checkpoint) as detector:
        check_unseen(checkpoint, detector.info.trained_on, data)
        tiling, _ = tiling_for(detector, data.scenes, None)
        detect_scenes(detector, data.scenes, tiling, _SCORED_FROM, Evaluator([metric]))
    metric.evaluate(len(data.scenes))
    return _reported(metric.latest, data, folder)


def time_peer(row: Row, checkpoint: Path, imgsz: int | None, images: Sequence[np.ndarray]) -> dict[str, Any]:
    with _detector(row, checkpoint) as detector:
        speed, side = speed_of(detector, images), detector.info.imgsz + -detector.info.imgsz % 32
        network = detector.backend.model.predictor.model.model.cpu()  # as `predict` has fused it
        return speed | count(network, lambda: network(torch.rand(1, 3, side, side)))


def score_task1(row: Row, checkpoint: Path, data: Selection, folder: Path) -> dict[str, Any]:
    """Another tool's files, on the images that the benchmark scores."""
    given, notes = read_results(data.dataset, row.config, data.split)
    print(*notes, sep="\n", flush=True)
    by_name = dict(zip(given.names, zip(given.names, given.truths, given.detections, strict=True), strict=True))
    names, truths, found = zip(*(by_name[sample.name] for sample in data.scored), strict=True)
    return _reported(Results(names, truths, found, given.classes), data, folder)


def _reported(results: Results, data: Selection, folder: Path) -> dict[str, Any]:
    write_report(results, folder, labelled=True)
    return outcome(results.scores, data, folder)
