"""A folder of results, which records the input that each came from."""

import json
import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from msyolo.errors import UserError
from msyolo.files import LOCK, locked, replacing
from msyolo.formats.text import fold

from .result import Result

_RECORD = ".inputs.jsonl"
_SUFFIXES = (".jpg", ".txt", ".geojson")
_MAX_STEM_BYTES = 200  # file systems allow 255


def _read_stems(folder: Path, start: int = 0) -> tuple[dict[str, str], int]:
    """By the real path of each input, the stem of its results, from byte `start` of the record on; and its end."""
    record = folder / _RECORD
    if not os.path.exists(record):
        return {}, 0
    with record.open("rb") as file:
        file.seek(start)
        try:
            return {source: Path(stem).name for source, stem in map(json.loads, file)}, file.tell()
        except (ValueError, TypeError):
            raise UserError(f"{record} is damaged. Delete it.") from None


def drawn_in(folder: Path) -> set[str]:
    """The names of the pictures that earlier runs drew there."""
    return {f"{stem}.jpg" for stem in _read_stems(folder)[0].values()}


class OutputFolder:
    """A result replaces only the files of its own input, also while other processes write into the folder."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._stems, self._read = _read_stems(self.path)
        present = [file.stem for file in self.path.glob("*") if file.suffix.lower() in _SUFFIXES]
        self._taken = {fold(stem) for stem in (*present, *self._stems.values())}
        self._tries: Counter[str] = Counter()

    def _stem(self, source: Path) -> str:
        """The input's own stem, or else the first of stem-2, stem-3 and so on that is free."""
        real, (others, self._read) = os.path.realpath(source), _read_stems(self.path, self._read)
        self._stems |= others
        self._taken.update(map(fold, others.values()))
        if real not in self._stems:
            stem = base = os.fsdecode(os.fsencode(source.stem)[:_MAX_STEM_BYTES])
            while fold(stem) in self._taken:
                self._tries[base] += 1
                stem = f"{base}-{self._tries[base] + 1}"
            with (self.path / _RECORD).open("a") as record:
                record.write(json.dumps([real, stem]) + "\n")
            self._taken.add(fold(stem))
            self._stems[real] = stem
        return self._stems[real]

    def write(self, source: Path, result: Result) -> list[Path]:
        """Write the files of one input. None appears until all are whole."""
        drawn, features = result.draw(), result.georeference and json.dumps(result.to_geojson()) + "\n"
        with locked(self.path / LOCK), ExitStack() as stack:
            stem = self._stem(source)
            picture, text, layer = (self.path / f"{stem}{suffix}" for suffix in _SUFFIXES)
            drawn.save(stack.enter_context(replacing(picture)), "JPEG", quality=92, subsampling=0)
            stack.enter_context(replacing(text)).write_text(result.to_dota(), "utf-8")
            if features:
                stack.enter_context(replacing(layer)).write_text(features)
                return [picture, text, layer]
            layer.unlink(missing_ok=True)  # from a run when the input had a georeference
        return [picture, text]
