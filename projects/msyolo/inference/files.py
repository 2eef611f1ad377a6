"""Many inputs into one folder of results, for `tools/predict.py`."""

import functools
import glob
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from msyolo.errors import UserError
from msyolo.imagery.images import IMAGE_SUFFIXES

from .detector import Detector
from .outputs import OutputFolder, drawn_in


def _images(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]


def _images_under(folder: Path) -> list[Path]:
    """At any depth and through links, but not hidden, as the `._` twins from macOS are.

    A folder that cannot be listed stands for its images, so that it is reported as they would be.
    """
    found: list[Path] = []
    errors: list[OSError] = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        seen.add(real)
        found += _images(Path(parent, name) for name in names if not name.startswith("."))
    return sorted([*found, *(Path(error.filename) for error in errors)])


def find_inputs(patterns: Sequence[str]) -> tuple[list[Path], list[str]]:
    """The images that files, folders and globs name, each once, and the patterns that name none.

    A picture of earlier results counts only where it is named itself.
    """
    inputs: dict[str, Path] = {}
    barren, drawn = [], functools.cache(drawn_in)
    for pattern in map(os.path.expanduser, patterns):  # a shell leaves the ~ of a quoted glob
        if os.path.isfile(pattern):
            found = [Path(pattern)]
        else:
            matches = map(Path, [pattern] if os.path.isdir(pattern) else sorted(glob.glob(pattern, recursive=True)))
            files = (file for each in matches for file in (_images_under(each) if each.is_dir() else _images([each])))
            found = [file for file in files if file.name not in drawn(file.parent)]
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
    inputs, barren = find_inputs(patterns)
    if not inputs:
        raise UserError(f"Found no image in {', '.join(barren)}. Images end in {', '.join(IMAGE_SUFFIXES)}.")
    detector = load().augmented() if options.pop("tta", False) else load()
    tiling, said = detector.check(**options), options.get("tile") is not None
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
        if not said and (notes := tiling.notes([result.size], detector.info.imgsz)):
            tqdm.write(f"note: {notes[0]}", sys.stderr)
            said = True
        if result.georeference_fault:
            tqdm.write(f"warning: no GeoJSON for {result.georeference_fault}", sys.stderr)
        line = f"{source}: {len(result)} found -> {', '.join(map(str, folder.write(source, result)))}"
        tqdm.write(line.encode(errors="backslashreplace").decode())  # a name need not be UTF-8
    if skipped:
        raise UserError(f"{skipped} of {len(inputs) + len(barren)} inputs could not be read.")
