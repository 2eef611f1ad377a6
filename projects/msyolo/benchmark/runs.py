"""One row under one seed, on disk. Its folders are named by a digest of all that shapes their content.

So a changed config or dataset leads to another folder: no old result is reused, and none is replaced.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from msyolo.checkpoint.file import LAST
from msyolo.files import file_digest
from msyolo.weights import locate

from .files import digest, locked, read_json, write_json, write_text
from .isolation import JobError, isolated
from .jobs import describe_checkpoint, resample_row, row_config, score_row, starting_weights, time_row, train_row
from .reuse import Earlier
from .selection import Selection
from .suite import Row
from .timing import describe_machine


class Run:
    """Attributes: `folder` holds the training, and `tested`, inside it, the scores on one set of images.

    `name` is the path from `out` to `tested`, and is the same on every machine. `reused` is the run of that name in
    `earlier`, which stands in for this one unless it was finished here.
    """

    def __init__(self, row: Row, seed: int, data: Selection, out: Path, earlier: Mapping[str, Earlier]) -> None:
        self.row, self.seed, self._data, self._out = row, seed, data, out
        self._digest = self._fingerprint()
        self.folder = out / "runs" / f"{row.config.stem}-{self._digest}"
        self.tested = self.folder / f"{data.split}-{data.test_digest}"
        self.name = self.tested.relative_to(out).as_posix()
        self.checkpoint = row.checkpoint or self.folder / LAST
        self.reused = None if self._is_scored else earlier.get(self.name)

    def _fingerprint(self) -> str:
        row, data = self.row, self._data
        settings = row_config(row).to_dict()
        if row.checkpoint:
            return digest([settings, row.imgsz, file_digest(row.checkpoint)])
        sources = [locate(source) for source in starting_weights(settings)]
        files = [file for source in sources for file in (source, *sorted(source.glob("*"))) if file.is_file()]
        images = data.training_digest(row.train_images)
        terms = [row.imgsz, row.epochs, row.batch, row.cfg_options, self.seed]
        return digest([settings, terms, images, [file_digest(file) for file in files]])

    @property
    def _is_scored(self) -> bool:
        return (self.tested / "scored.json").exists()

    @property
    def is_finished(self) -> bool:
        return self.reused is not None or self._is_scored

    def finish(self) -> dict[str, Any]:
        """Do what is missing, and give the run's "folder", "training", "scores", "curves" and "draws"."""
        if self.reused:
            return self.reused.outcome
        row, data = self.row, self._data
        with locked(self.folder):
            if row.checkpoint:
                training = self._step("Reading", self.folder / "trained.json", describe_checkpoint, row.checkpoint)
            else:
                arguments = row, self.seed, data, self.folder
                training = self._step("Training", self.folder / "trained.json", train_row, *arguments)
            if not self._is_scored and self._fingerprint() != self._digest:
                raise JobError(f"{row.config} changed while it was in use. Run again.", "Its config changed meanwhile.")
            scored = self._step(
                "Testing", self.tested / "scored.json", score_row, row, self.checkpoint, data, self.tested
            )
            resampled = self._step("The bootstrap", self.tested / "resampled.json", resample_row, self.tested, data)
        return {"folder": self.name, "training": training, **scored, **resampled}

    def cost(self, imgsz: int | None, images: Sequence[np.ndarray], again: bool) -> dict[str, Any]:
        """The finished run's size, and its speed and memory on this machine, or as recorded if it is reused."""
        if self.reused:
            return self.reused.cost
        path = self.tested / f"timed-{digest(describe_machine())}.json"
        with locked(self.folder):
            if again:
                path.unlink(missing_ok=True)
            return self._step("Timing", path, time_row, self.row, self.checkpoint, imgsz, images)

    def _step(self, name: str, path: Path, job: Callable[..., Any], *arguments: Any) -> Any:
        """What `path` holds, after `job` has made it if need be."""
        if not path.exists():
            log = self.folder / "error.txt"
            try:
                write_json(path, isolated(job, *arguments))
            except JobError as error:
                write_text(log, f"{error}\n")
                raise JobError(str(error), f"{name} {error.summary}; see {log.relative_to(self._out)}.") from None
            log.unlink(missing_ok=True)
        return read_json(path)
