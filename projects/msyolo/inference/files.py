"""Many inputs into one folder of results, for `tools/predict.py`."""

import glob
import json
import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from msyolo.errors import UserError
from msyolo.formats.atomic import replacing
from msyolo.formats.images import IMAGE_SUFFIXES

from .detector import Detector
from .result import Result

_RECORD = ".inputs.jsonl"
_SUFFIXES = (".jpg", ".txt", ".geojson")
_MAX_STEM_BYTES = 200  # file systems allow 255


def _key(name: str) -> str:
    """The same for names that some file system would confuse."""
    return unicodedata.normalize("NFC", name).casefold()


class OutputFolder:
    """A folder that records which input each result came from, so that a result replaces only its own input's."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._stems: dict[str, str] = {}
        if (record := self.path / _RECORD).exists():
            try:
                rows = [json.loads(line) for line in record.read_bytes().splitlines()]
                self._stems = {source: Path(stem).name for source, stem in rows}
            except (ValueError, TypeError):
                raise UserError(f"{record} is damaged. Delete it, or choose another --out.") from None
        present = [file.stem for file in self.path.glob("*") if file.suffix.lower() in _SUFFIXES]
        self._taken = {_key(stem) for stem in (*present, *self._stems.values())}
        self._tries: Counter[str] = Counter()

    def pictures(self) -> set[str]:
        """The real paths of the pictures drawn so far, which are no input for a later run."""
        return {os.path.realpath(self.path / f"{stem}.jpg") for stem in self._stems.values()}

    def _stem(self, source: Path) -> str:
        """The input's own stem, or else the first of stem-2, stem-3 and so on that is free."""
        real = os.path.realpath(source)
        if real not in self._stems:
            stem = base = os.fsdecode(os.fsencode(source.stem)[:_MAX_STEM_BYTES])
            while _key(stem) in self._taken:
                self._tries[base] += 1
                stem = f"{base}-{self._tries[base] + 1}"
            with (self.path / _RECORD).open("a") as record:
                record.write(json.dumps([real, stem]) + "\n")
            self._taken.add(_key(stem))
            self._stems[real] = stem
        return self._stems[real]

    def write(self, source: Path, result: Result) -> list[Path]:
        """Write the files of one input. None appears until all are whole."""
        stem = self._stem(source)
        picture, text, layer = (self.path / f"{stem}{suffix}" for suffix in _SUFFIXES)
        with ExitStack() as stack:
            result.draw().save(stack.enter_context(replacing(picture)), "JPEG", quality=92, subsampling=0)
            stack.enter_context(replacing(text)).write_text(result.to_dota(), "utf-8")
            if result.georeference:
                stack.enter_context(replacing(layer)).write_text(json.dumps(result.to_geojson()) + "\n")
                return [picture, text, layer]
        layer.unlink(missing_ok=True)  # from a run when the input had a georeference
        return [picture, text]


def _files_in(folder: Path) -> list[Path]:
    """At any depth, but not hidden, as the `._` twins from macOS are."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def find_inputs(patterns: Sequence[str], folder: OutputFolder) -> tuple[list[Path], list[str]]:
    """The images that files, folders and globs name, each once, and the patterns that name none."""
    inputs: dict[str, Path] = {}
    barren, drawn = [], folder.pictures()
    for pattern in patterns:
        if os.path.isfile(pattern):
            found = [Path(pattern)]
        else:
            matches = [pattern] if os.path.isdir(pattern) else sorted(glob.glob(pattern, recursive=True))
            files = [file for match in map(Path, matches) for file in (_files_in(match) if match.is_dir() else [match])]
            found = [
                file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and os.path.realpath(file) not in drawn
            ]
        if not found:
            barren.append(pattern)
        for file in found:
            inputs.setdefault(os.path.realpath(file), file)
    return list(inputs.values()), barren


def predict_files(
    load: Callable[[], Detector],
    patterns: Sequence[str],
    out: str | Path,
    bands: Sequence[int] | None = None,
    **options: Any,
) -> None:
    """Call the detector that `load` gives on every input. One that fails is reported, and raises only at the end."""
    folder = OutputFolder(out)
    inputs, barren = find_inputs(patterns, folder)
    if not inputs:
        raise UserError(f"Found no image in {', '.join(barren)}. Images end in {', '.join(IMAGE_SUFFIXES)}.")
    detector = load()
    detector.check(**options)
    folder.path.mkdir(parents=True, exist_ok=True)
    for pattern in barren:
        tqdm.write(f"skipped: {pattern}: found no image there.", sys.stderr)
    skipped = len(barren)
    for source in tqdm(inputs, unit="image", leave=False, disable=len(inputs) == 1 or None):
        try:
            result = detector(source, bands=bands, **options)
        except UserError as error:
            tqdm.write(f"skipped: {error}", sys.stderr)
            skipped += 1
            continue
        if result.georeference_fault:
            tqdm.write(f"warning: no GeoJSON for {result.georeference_fault}", sys.stderr)
        line = f"{source}: {len(result)} found -> {', '.join(map(str, folder.write(source, result)))}"
        tqdm.write(line.encode(errors="backslashreplace").decode())  # a name need not be UTF-8
    if skipped:
        raise UserError(f"{skipped} of {len(inputs) + len(barren)} inputs could not be read.")
