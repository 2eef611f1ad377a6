"""Writing files whole or not at all, one writer at a time, and never into a dataset."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from msyolo.errors import UserError

LOCK = ".lock"
"""The file by which a tool holds the folder that it writes into."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Name `path` in the error for a full disk, which comes from a write and so names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that then replaces `path` in one step, so a kill or a full disk leaves the old file whole.

    Its name ends in `.partial`, so a writer that goes by the ending must be told the format.
    """
    partial = path.with_name(path.name + ".partial")
    try:
        with writing_to(path):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, if_busy: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Hold the lock file `path`. If another process has it, call `if_busy`, and wait unless that raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        if_busy()
        held = lock.acquire()
    with held:
        yield


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_digest(sha256: str) -> str:
    """64 bits, which tell a million images apart and keep a list of them small."""
    return sha256[:16]


def lies_in(path: Path, *folders: Path) -> bool:
    place = path.resolve()
    return any(place.is_relative_to(folder.resolve()) for folder in folders)


def check_outside(path: Path, *folders: Path) -> None:
    """Refuse to write to `path` in a dataset's `folders`."""
    if lies_in(path, *folders):
        raise UserError(
            f"{path} lies in the dataset, where new files could replace its images or be taken for them. "
            "Choose another place."
        )
