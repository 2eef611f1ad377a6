"""One row under one seed, on disk. Its folders are named by a digest of all that shapes their content.

So a change of config, data or code leads to another folder: no stale result is reused, and none is replaced.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from msyolo.checkpoint.file import LAST
from msyolo.engine.entry import on_device
from msyolo.errors import UserError
from msyolo.files import file_digest
from msyolo.weights import locate

from .files import digest, in_use, read_json, write_json, write_text
from .isolation import JobError, isolated, our_sources, start_server
from .jobs import describe_checkpoint, row_config, score_row, starting_weights, time_row, train_row
from .reuse import Earlier
from .selection import Selection
from .staleness import TESTING, TRAINING, Stage, stage_digest
from .suite import Row
from .timing import describe_machine


class Run:
    """Attributes: `folder` holds the training, and `tested`, inside it, one way of testing on one set of images.

    `name` is the path from `out` to `tested`, and is the same on every machine. `reused` is the run of that name in
    `earlier`, which stands in for this one unless it was finished here.
    """

    _weights = LAST
    _train, _score, _time = staticmethod(train_row), staticmethod(score_row), staticmethod(time_row)

    def __init__(self, row: Row, seed: int, data: Selection, out: Path, earlier: Mapping[str, Earlier]) -> None:
        self.row, self.seed, self._data, self._out = row, seed, data, out
        self._digests = self._fingerprint(our_sources())
        self.folder = out / "runs" / f"{row.config.stem}-{self._digests[TRAINING]}"
        self.tested = self.folder / f"{data.split}-{self._digests[TESTING]}-{data.test_digest}"
        self.name = self.tested.relative_to(out).as_posix()
        self.checkpoint = row.checkpoint or self.folder / self._weights
        is_scored = (self.tested / "scored.json").exists()
        self.reused = None if is_scored else earlier.get(self.name)
        self.is_finished = is_scored or self.reused is not None

    def _fingerprint(self, ours: Mapping[str, bytes]) -> dict[Stage, str]:
        row, settings = self.row, row_config(self.row).to_dict()
        if row.checkpoint:
            training: list[Any] = [file_digest(row.checkpoint)]
        else:
            sources = [locate(source) for source in starting_weights(settings)]
            files = [file for source in sources for file in (source, *sorted(source.glob("*"))) if file.is_file()]
            training = [stage_digest(TRAINING, row, settings, ours), row.epochs, row.batch, row.crop, self.seed]
            training += [self._data.training_digest(row.train_images), *map(file_digest, files)]
        return {TRAINING: digest(training), TESTING: stage_digest(TESTING, row, settings, ours)}

    def finish(self) -> dict[str, Any]:
        """Do what is missing, and give the run's "folder", "training", "msyolo", "scores", "curves" and "draws"."""
        if self.reused:
            return self.reused.outcome
        with in_use(self.folder):
            training, scored = self._training(), self.tested / "scored.json"
            outcome = self._step("Testing", scored, self._score, self.row, self.checkpoint, self._data, self.tested)
        return {"folder": self.name, "training": training, **outcome}

    def _training(self) -> dict[str, Any]:
        row, trained = self.row, self.folder / "trained.json"
        if row.checkpoint:
            return self._step("Reading", trained, describe_checkpoint, row.checkpoint)
        return self._step("Training", trained, self._train, row, self.seed, self._data, self.folder)

    def cost(self, imgsz: int | None, images: Sequence[np.ndarray], again: bool) -> dict[str, Any]:
        """The finished run's size, and its speed and memory on this machine, or as recorded if it is reused."""
        if self.reused:
            return self.reused.cost
        with on_device(self.row.device):
            path = self.tested / f"timed-{digest(describe_machine())}.json"
        with in_use(self.folder):
            if again:
                path.unlink(missing_ok=True)
            return self._step("Timing", path, self._time, self.row, self.checkpoint, imgsz, images)

    def _step(self, name: str, path: Path, job: Callable[..., Any], *arguments: Any) -> Any:
        """What `path` holds, after `job` has made it if need be."""
        if path.exists():
            return read_json(path)
        stage, log = TRAINING if job is self._train else TESTING, self.folder / "error.txt"
        changed = JobError(
            f"{self.row.config} or its code changed while the benchmark ran. Start it again, in a new process.",
            "Its config or code changed meanwhile.",
        )
        if not self._is_current(stage):
            raise changed
        try:
            result = isolated(_from_source, self.row, job, *arguments)
        except JobError as error:
            write_text(log, f"{error}\n")
            raise JobError(str(error), f"{name} {error.summary}; see {log.relative_to(self._out)}.") from None
        finally:
            # Either version may have trained these weights, so no later run may resume or test them.
            if not (is_current := self._is_current(stage)) and stage is TRAINING and self.checkpoint.exists():
                self.checkpoint.replace(self.folder / "changed.pth")
        if not is_current:
            raise changed
        write_json(path, result)
        log.unlink(missing_ok=True)
        return read_json(path)

    def _is_current(self, stage: Stage) -> bool:
        """Whether a job would run what the folder is named for. Our code comes from the server or from disk."""
        preloaded, on_disk = start_server(), our_sources()
        try:
            copies = [on_disk] if preloaded == on_disk else [on_disk, preloaded]
            return all(self._fingerprint(ours)[stage] == self._digests[stage] for ours in copies)
        except UserError:
            return False


def _from_source(row: Row, job: Callable[..., Any], *arguments: Any) -> Any:
    """Run `job` with the user's modules compiled anew. Python's cache misses an edit that keeps the size and second."""
    usual, sys.pycache_prefix = sys.pycache_prefix, os.devnull
    if row.kind == "config":
        row_config(row)
    sys.pycache_prefix = usual
    with on_device(row.device):
        return job(*arguments)
