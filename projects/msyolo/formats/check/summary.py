"""The report of a data check, as plain data and as text."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from msyolo.formats.problems import Problems
from msyolo.formats.records import Dataset, Sample, median_side

_SIZES = (0, 8, 16, 32, 96)  # COCO's small objects end at 32 px, and its large ones start at 96
_WARNINGS_SHOWN = 20
# Names may hold a terminal's control codes, or bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def summarise(dataset: Dataset | None, problems: Problems, sheet: Path | None = None) -> dict[str, Any]:
    """What `tools/check_data.py --json` prints. Every key is there even when the dataset is not recognised."""
    classes, splits = (dataset.classes, dataset.splits) if dataset else ((), {})
    samples = dataset.samples if dataset else []
    counts = {split: _per_class(found, len(classes)) for split, found in splits.items() if found}
    counts["all"] = _per_class(samples, len(classes))
    sides = [sample.longer_side for sample in samples]
    return {
        "format": dataset and dataset.format,
        "classes": list(classes),
        "images": len(samples),
        "objects": sum(counts["all"]),
        "difficult": sum(int(sample.difficult.sum()) for sample in samples),
        "splits": {
            split: {"images": len(splits[split]), "objects": sum(counts[split])} for split in splits if splits[split]
        },
        "unlabelled": {split: len(found) for split, found in dataset.unlabelled.items()} if dataset else {},
        "per_class": {name: {split: counts[split][index] for split in counts} for index, name in enumerate(classes)},
        "object_sizes": _count_by_size(samples),
        "image_sides": {"min": min(sides), "median": median_side(samples), "max": max(sides)} if sides else {},
        "notes": dataset.notes if dataset else [],
        "contact_sheet": sheet and str(sheet),
        "problems": [
            {"level": each.level, "file": str(each.file), "line": each.line, "message": each.message}
            for each in problems
        ],
    }


def _per_class(samples: Sequence[Sample], count: int) -> list[int]:
    labels = np.concatenate([np.zeros(0, np.int64), *(sample.labels for sample in samples)])
    return np.bincount(labels, minlength=count).tolist()


def object_sizes(polygons: np.ndarray) -> np.ndarray:
    """(N, 4, 2) -> (N,), the root of each area. The data check must not load torch, as `polygon_area` would."""
    return np.sqrt(shapely.area(shapely.convex_hull(shapely.linestrings(polygons))))


def _count_by_size(samples: Sequence[Sample]) -> dict[str, int]:
    sizes = object_sizes(np.concatenate([np.zeros((0, 4, 2)), *(sample.polygons for sample in samples)]))
    names = [f"{low}-{high}" for low, high in pairwise(_SIZES)] + [f"{_SIZES[-1]}+"]
    return dict(zip(names, np.histogram(sizes, [*_SIZES, np.inf])[0].tolist(), strict=True))


def format_text(summary: dict[str, Any], problems: Problems) -> str:
    """Every error and the first warnings of each kind, and then the counts, so that these stay on the screen."""
    lines = [f"error: {problem}" for problem in problems.errors]
    for kind, found in problems.warnings_by_kind().items():
        lines += [f"warning: {problem}" for problem in found[:_WARNINGS_SHOWN]]
        if found[_WARNINGS_SHOWN:]:
            lines.append(f"warning: {kind}: {len(found) - _WARNINGS_SHOWN:,} more, which --json lists.")
    blocks = [lines, *(_counts(summary) if summary["images"] else []), summary["notes"]]
    errors = len(problems.errors)
    sheet = [f"Contact sheet: {summary['contact_sheet']}"] if summary["contact_sheet"] else []
    blocks.append([*sheet, f"Errors: {errors:,}. Warnings: {len(problems) - errors:,}."])
    text = "\n\n".join("\n".join(block) for block in blocks if block)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _counts(summary: dict[str, Any]) -> list[list[str]]:
    splits = summary["splits"] | {"all": summary}
    rows = [
        ("images", [split["images"] for split in splits.values()]),
        ("objects", [split["objects"] for split in splits.values()]),
        *((f"  {name}", counts.values()) for name, counts in summary["per_class"].items()),
    ]
    # Names come last, where wide scripts cannot bend the columns.
    table = ["".join(f"{split:>10}" for split in splits)]
    table += ["".join(f"{count:>10,}" for count in counts) + f"   {name}" for name, counts in rows]
    sizes = ["Object size in pixels, as the root of the area:"]
    for name, count in summary["object_sizes"].items():
        share = count / max(summary["objects"], 1)
        sizes.append(f"{name:>10}{count:>10,}{share:>10.1%}   {'#' * round(40 * share)}".rstrip())
    head = [
        f"Format: {summary['format']}. Classes: {len(summary['classes'])}. Difficult: {summary['difficult']:,}.",
        "The images' longer side is {min:,} to {max:,} px, with a median of {median:,}.".format(
            **summary["image_sides"]
        ),
    ]
    return [head, table, sizes]
