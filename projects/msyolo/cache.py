"""A cache for each user of what is slow to make. One that is damaged or read-only costs only time."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from msyolo.files import replacing

_MAX_BYTES = 2**30
_LIBRARIES = ("torch", "timm", "onnx", "openvino")
_SEAL = hashlib.sha256().digest_size


def cached(make: Callable[[], bytes], *key: object) -> bytes:
    """What `make` gives. `key`, our code and the libraries' versions must decide it."""
    name = hashlib.sha256(repr((key, _software())).encode()).hexdigest()
    path = user_cache_path("msyolo", appauthor=False) / f"{name}.bin"
    with suppress(OSError):
        with path.open("rb") as file:
            seal, contents = file.read(_SEAL), file.read()
        if seal == _seal(name, contents):
            with suppress(OSError):
                os.utime(path)
            return contents
    contents = make()
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(_seal(name, contents) + contents)
        _trim(path.parent)
    return contents


def _seal(name: str, contents: bytes) -> bytes:
    digest = hashlib.sha256(name.encode())
    digest.update(contents)
    return digest.digest()


@cache
def _software() -> list[str]:
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return [hashlib.sha256(code).hexdigest(), *map(version, _LIBRARIES)]


def _trim(folder: Path) -> None:
    """Drop the entries that have gone unused longest."""
    total = 0
    for path in sorted(folder.glob("*.bin"), key=lambda path: -path.stat().st_mtime):
        if (total := total + path.stat().st_size) > _MAX_BYTES:
            path.unlink()
