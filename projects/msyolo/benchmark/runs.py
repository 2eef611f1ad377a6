"""One row under one seed, on disk. Its folders are named by a digest of all that shapes their content.

So a changed config or dataset leads to another folder: no old result is reused, and none is replaced.
"""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msyolo.engine.checkpoint import LAST

from .files import digest, file_digest, read_json, write_json, write_text
from .isolation import JobError, isolated
from .jobs import describe_checkpoint, row_config, score_row, starting_weights, train_row
from .selection import Selection
from .suite import Row


class Run:
    """Attributes: `folder` holds the training, and `tested`, inside it, the scores on one set of images."""

    def __init__(self, row: Row, seed: int, data: Selection, out: Path) -> None:
        self.row, self.seed, self._data, self._out = row, seed, data, out
        self._digest = self._fingerprint()
        self.folder = out / "runs" / f"{row.config.stem}-{self._digest}"
        self.tested = self.folder / f"{data.split}-{data.test_digest}"
        self.checkpoint = row.checkpoint or self.folder / LAST

    def _fingerprint(self) -> str:
        row, data = self.row, self._data
        settings = row_config(row).to_dict()
        if row.checkpoint:
            return digest([settings, row.imgsz, file_digest(row.checkpoint)])
        sources = [Path(source) for source in starting_weights(settings)]
        files = [file for source in sources for file in (source, *sorted(source.glob("*"))) if file.is_file()]
        images = data.training_digest(row.train_images)
        terms = [row.imgsz, row.epochs, row.batch, row.cfg_options, self.seed]
        return digest([settings, terms, images, [file_digest(file) for file in files]])

    @property
    def is_finished(self) -> bool:
        return (self.tested / "scored.json").exists()

    def finish(self) -> dict[str, Any]:
        """Do what is missing, and give the run's "training", "scores" and "curves"."""
        row, data = self.row, self._data
        with self._locked():
            if row.checkpoint:
                training = self.step("Reading", self.folder / "trained.json", describe_checkpoint, row.checkpoint)
            else:
                arguments = row, self.seed, data, self.folder
                training = self.step("Training", self.folder / "trained.json", train_row, *arguments)
            if not self.is_finished and self._fingerprint() != self._digest:
                raise JobError(f"{row.config} changed while it was in use. Run again.", "Its config changed meanwhile.")
            scored = self.step(
                "Testing", self.tested / "scored.json", score_row, row, self.checkpoint, data, self.tested
            )
        return {"training": training, **scored}

    def step(self, name: str, path: Path, job: Callable[..., Any], *arguments: Any) -> Any:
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

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another benchmark that is using {self.folder}.", flush=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
