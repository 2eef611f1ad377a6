"""Result files, and the digests that name them. Each appears whole or not at all, so one that exists is finished."""

import hashlib
import json
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from msyolo.files import locked, replacing


def in_use(folder: Path) -> AbstractContextManager[None]:
    """Make `folder`, and keep other benchmarks from writing in it. Training and testing take `.lock` inside this."""
    waiting = f"Waiting for another benchmark that is using {folder}."
    return locked(folder / ".benchmark.lock", lambda: print(waiting, flush=True))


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
