"""The runs of rows from other tools."""

from collections.abc import Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from msyolo.benchmark.files import digest
from msyolo.benchmark.runs import Run
from msyolo.benchmark.staleness import TESTING, TRAINING, Stage, jobs_digest
from msyolo.errors import UserError
from msyolo.files import file_digest

from .jobs import WEIGHTS, score_peer, score_task1, time_peer, train_peer


class PeerRun(Run):
    """An Ultralytics model."""

    _weights = WEIGHTS
    _train, _score, _time = staticmethod(train_peer), staticmethod(score_peer), staticmethod(time_peer)

    def _fingerprint(self, ours: Mapping[str, bytes]) -> dict[Stage, str]:
        try:
            release = version("ultralytics")
        except PackageNotFoundError:
            raise UserError(f"The row {self.row.id} needs Ultralytics: pip install ultralytics") from None
        row = self.row
        model = file_digest(row.config) if row.config.is_absolute() else row.config.name
        training = [release, model, row.args, row.imgsz, row.epochs, row.batch, self.seed]
        training += [self._data.training_digest(row.train_images), jobs_digest(TRAINING, ours, train_peer)]
        return {TRAINING: digest(training), TESTING: jobs_digest(TESTING, ours, score_peer, time_peer)}


class Task1Run(Run):
    """Detections that were made elsewhere. Their training and their cost are unknown."""

    _score = staticmethod(score_task1)

    def _fingerprint(self, ours: Mapping[str, bytes]) -> dict[Stage, str]:
        folder = self.row.config
        files = sorted([*folder.glob("*.[tT][xX][tT]"), *folder.glob("predictions/*.[tT][xX][tT]")])
        contents = [(file.name, file_digest(file)) for file in files]
        return {TRAINING: digest(contents), TESTING: jobs_digest(TESTING, ours, score_task1)}

    def _training(self) -> dict[str, Any]:
        return {"epochs": None, "imgsz": None, "tiled": None, "pretraining": "unknown"}

    def cost(self, imgsz: int | None, images: Sequence[np.ndarray], again: bool) -> dict[str, Any]:
        return {}


RUNS: dict[str, type[Run]] = {"config": Run, "ultralytics": PeerRun, "predictions": Task1Run}
"""By a row's `kind`."""
