"""Many inputs into one folder of results, for `tools/predict.py`."""

import functools
import glob
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from msyolo.defaults import DEFAULT_FORMATS
from msyolo.errors import UserError
from msyolo.formats.discovery.listing import passed_over
from msyolo.formats.text import printable
from msyolo.formats.writers.record import read_record
from msyolo.imagery.images import IMAGE_SUFFIXES
from msyolo.structures import checked_stretch

from .detector import Detector
from .outputs import LAYERS, OutputFolder


def _files_under(folder: Path) -> list[Path]:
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
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted([*found, *(Path(error.filename) for error in errors)])


def find_inputs(patterns: Sequence[str]) -> tuple[list[Path], list[str], list[Path]]:
    """The images that files, folders and globs name, each once; the patterns that name none; and the other files.

    A picture of earlier results counts only where it is named itself.
    """
    inputs: dict[str, Path] = {}
    others: dict[str, Path] = {}
    barren, record = [], functools.cache(read_record)
    for pattern in map(os.path.expanduser, patterns):  # a shell leaves the ~ of a quoted glob
        if os.path.isfile(pattern):
            found = [Path(pattern)]
        else:
            matches = map(Path, [pattern] if os.path.isdir(pattern) else sorted(glob.glob(pattern, recursive=True)))
            files = [file for each in matches for file in (_files_under(each) if each.is_dir() else [each])]
            images = (file for file in files if file.suffix.lower() in IMAGE_SUFFIXES or os.path.isdir(file))
            found = [file for file in images if not record(file.parent).is_picture(file.name)]
            others |= {os.path.realpath(file): file for file in files}
        if not found:
            barren.append(pattern)
        for file in found:
            inputs.setdefault(os.path.realpath(file), file)
    return list(inputs.values()), barren, [file for real, file in others.items() if real not in inputs]


def predict_files(
    load: Callable[[], Detector],
    patterns: Sequence[str],
    out: str | Path,
    bands: Sequence[int] | None = None,
    formats: Sequence[str] | None = None,
    layer: str | None = None,
    aoi: str | Path | None = None,
    stretch: Sequence[str | float] | None = None,
    **options: Any,
) -> None:
    """Call the detector that `load` gives on every input. One that fails is reported, and raises only at the end."""
    folder = OutputFolder(out, formats or DEFAULT_FORMATS, layer)
    inputs, barren, others = find_inputs(patterns)
    if not inputs:
        raise UserError(f"Found no image in {', '.join(barren)}. Images end in {', '.join(IMAGE_SUFFIXES)}.")
    if aoi is not None:
        from msyolo.formats.gis.aoi import AreaOfInterest  # GDAL's vector drivers are slow to import

        interest = AreaOfInterest(Path(aoi).expanduser())
    checked_stretch(stretch)
    detector = load()
    tiling, said = detector.check(**options), options.get("tile") is not None
    folder.start(inputs, [Path(aoi).expanduser()] if aoi else [], detector.classes)
    wants_layer = bool(formats or layer) and not set(LAYERS).isdisjoint(folder.formats)
    for pattern in barren:
        tqdm.write(f"skipped: {pattern}: found no image there.", sys.stderr)
    if others:
        tqdm.write(printable(f"note: {passed_over(others)}"), sys.stderr)
    skipped, outside, told = len(barren), 0, set()
    for source in tqdm(inputs, unit="image", leave=False, disable=len(inputs) == 1 or None):
        try:
            if (area := None if aoi is None else interest.on(source)) is not None and area.is_empty:
                tqdm.write(printable(f"{source}: outside the area of interest"))
                outside += 1
                continue
            result = detector(source, bands=bands, stretch=stretch, area=area, **options)
            unplaced = result.georeference_fault or f"{source}: the image has no georeference."
            if not folder.holds(result):
                raise UserError(f"{unplaced} For boxes in pixels, add csv or dota to --format.")
        except UserError as error:
            tqdm.write(f"skipped: {error}", sys.stderr)
            skipped += 1
            continue
        if not said and (notes := tiling.notes([result.size], detector.info.imgsz)):
            tqdm.write(f"note: {notes[0]}", sys.stderr)
            said = True
        for note in (note for note in result.notes if note not in told):
            tqdm.write(printable(f"note: {source}, and any like it: {note}"), sys.stderr)
            told.add(note)
        if wants_layer and not result.georeference:
            tqdm.write(f"warning: no map layer for {unplaced}", sys.stderr)
        elif result.georeference_fault and not formats:
            tqdm.write(f"warning: no GeoJSON for {unplaced}", sys.stderr)
        written = ", ".join(map(str, folder.write(source, result)))
        tqdm.write(printable(f"{source}: {len(result)} found{written and ' -> '}{written}"))
    for path in folder.finish():
        print(printable(f"Wrote {path}"))
    if outside == len(inputs):
        raise UserError(f"The area in {aoi} lies on none of the inputs. Check its coordinate system.")
    if skipped:
        raise UserError(f"{skipped} of {len(inputs) + len(barren)} inputs could not be read.")
