"""A split's detections beside its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msyolo.formats import Dataset
from msyolo.scoring import Detections, Matches, Truth
from msyolo.scoring.diagnosis import NEAR_ZERO, likely_cause
from msyolo.tiling.tileset import has_foreign_tiles


@dataclass(frozen=True)
class Results:
    """One name, `Truth` and `Detections` for each whole image."""

    names: Sequence[str]
    truths: Sequence[Truth]
    detections: Sequence[Detections]
    classes: Sequence[str]

    @cached_property
    def matches(self) -> Matches:
        return Matches(self.truths, self.detections, self.classes)

    @cached_property
    def scores(self) -> dict[str, Any]:
        """As `msyolo.scoring.score`, with a `likely_cause` where mAP50 is near 0."""
        scores = self.matches.scores()
        if scores["mAP50"] is not None and scores["mAP50"] < NEAR_ZERO:
            scores["likely_cause"] = likely_cause(self.truths, self.detections, self.classes)
        return scores


def split_notes(dataset: Dataset, split: str) -> list[str]:
    """What to know when reading the scores of a split."""
    if not has_foreign_tiles(dataset, split):
        return dataset.notes
    return [
        *dataset.notes,
        "These images are tiles that another tool cut, so they are not merged, and their scores do not compare with "
        "published ones. Give the whole scenes as the dataset instead.",
    ]
