"""Result files, and the digests that name them. Each appears whole or not at all, so one that exists is finished."""

import fcntl
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msyolo.files import replacing


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder`, and keep other benchmarks from writing in it."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another benchmark that is using {folder}.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, ensure_ascii=False)
    write_text(path, re.sub(r"\n +(?=[-\d]|null)", " ", text) + "\n")  # a list of numbers takes one line


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]
