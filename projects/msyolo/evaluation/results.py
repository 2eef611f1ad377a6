"""A split's detections beside its labels, from a test run or from any tool's Task1 files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from msyolo.errors import UserError
from msyolo.formats import Dataset, Sample
from msyolo.formats.task1 import read_task1
from msyolo.formats.tileset import Placement, every_name, has_foreign_tiles, scored_scenes
from msyolo.geometry.tiles import merge_tiles
from msyolo.scoring import Detections, Matches, Truth
from msyolo.scoring.diagnosis import NEAR_ZERO, likely_cause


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


def merge_placed(tiles: Sequence[tuple[Placement, Detections]]) -> Detections:
    """A scene's detections, from those of its tiles in each tile's own pixels."""
    found = [replace(each, polygons=each.polygons / placement.scale) for placement, each in tiles]
    return Detections(*merge_tiles(np.array([placement.window for placement, _ in tiles]), found))


def split_notes(dataset: Dataset, split: str) -> list[str]:
    """What to know when reading the scores of a split."""
    if not has_foreign_tiles(dataset, split):
        return dataset.notes
    return [
        *dataset.notes,
        "These images are tiles that another tool cut, so they are not merged, and their scores do not compare with "
        "published ones. Give the whole scenes as the dataset instead.",
    ]


def read_results(dataset: Dataset, predictions: str | Path, split: str | None = None) -> tuple[Results, list[str]]:
    """The Task1 files' detections on a labelled split, and notes for the user.

    On a folder of tiles, the files may name either the scenes or the tiles, which are then merged.
    """
    split = split or dataset.default_test_split
    dataset.split(split)  # refuses a split with no labels
    scenes = scored_scenes(dataset, split)
    own = [scene.sample.name for scene in scenes], [tile.name for scene in scenes for tile in scene.tiles]
    names = list(dict.fromkeys([*own[0], *own[1], *every_name(dataset)]))
    rows, notes = read_task1(predictions, dataset.classes, names, _stems(dataset, [scene.sample for scene in scenes]))
    found = {name: Detections(*row) for name, row in zip(names, rows, strict=True)}
    on_scenes, on_tiles = (_count(found, part) for part in own)
    if elsewhere := [name for name in names[len(own[0]) + len(own[1]) :] if len(found[name].scores)]:
        if not on_scenes + on_tiles:
            raise UserError(
                f"No prediction is for an image of the {split} split. They are for images such as {elsewhere[0]}. "
                "Choose their split with --split."
            )
        notes.append(f"Predictions for images outside the {split} split are left out ({len(elsewhere)} images).")
    if on_scenes and on_tiles:
        raise UserError(f"The predictions in {predictions} name both whole scenes and tiles. Keep one kind.")
    detections = [
        merge_placed([(place, found[tile.name]) for tile, place in scene.tiles.items()])
        if on_tiles
        else found[scene.sample.name]
        for scene in scenes
    ]
    truths = [Truth.of(scene.sample) for scene in scenes]
    heading = f"Data: {dataset.root} ({dataset.format}), {split} split, {len(scenes)} images."
    return Results(own[0], truths, detections, dataset.classes), [heading, *split_notes(dataset, split), *notes]


def _stems(dataset: Dataset, scored: Sequence[Sample]) -> dict[str, str]:
    """Names by stem, where a stem is unique only within the split. Other tools know an image by that."""
    uses = Counter(sample.image.stem for sample in scored)
    taken = {sample.name for sample in (*dataset.samples, *scored)}
    return {stem: sample.name for sample in scored if uses[stem := sample.image.stem] == 1 and stem not in taken}


def _count(found: Mapping[str, Detections], names: Sequence[str]) -> int:
    return sum(len(found[name].scores) for name in names)
