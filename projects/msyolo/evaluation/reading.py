"""`Results` from any tool's Task1 files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msyolo.errors import UserError
from msyolo.formats import Dataset, Sample
from msyolo.formats.areas import on_ground
from msyolo.formats.parsers.task1 import read_task1
from msyolo.scoring import Detections, Truth
from msyolo.tiling.tileset import merge_placed, scored_scenes

from .results import Results, split_notes


def read_results(dataset: Dataset, predictions: str | Path, split: str | None = None) -> tuple[Results, list[str]]:
    """The Task1 files' detections on a labelled split, and notes for the user.

    On a folder of tiles, the files may name either the scenes or the tiles, which are then merged.
    """
    split = split or dataset.default_test_split
    dataset.split(split)  # refuses a split with no labels
    scenes = scored_scenes(dataset, split)
    own = [scene.sample.name for scene in scenes], [tile.name for scene in scenes for tile in scene.tiles]
    others = [sample.name for part in dataset.splits for sample in dataset.images(part)]
    names = list(dict.fromkeys([*own[0], *own[1], *others, *dataset.manifest.get("scenes", ())]))
    rows, notes = read_task1(predictions, dataset.classes, names, _stems(dataset, [scene.sample for scene in scenes]))
    found = {name: Detections(*row) for name, row in zip(names, rows, strict=True)}
    on_scenes, on_tiles = (any(len(found[name].scores) for name in part) for part in own)
    if elsewhere := [name for name in names[len(own[0]) + len(own[1]) :] if len(found[name].scores)]:
        if not (on_scenes or on_tiles):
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
    samples = [scene.sample for scene in scenes]
    truths, detections = truths_for(samples, detections), list(map(on_ground, detections, samples, strict=True))
    heading = f"Data: {dataset.root} ({dataset.format}), {split} split, {len(scenes)} images."
    return Results(own[0], truths, detections, dataset.classes), [heading, *split_notes(dataset, split), *notes]


def truths_for(samples: Sequence[Sample], detections: Sequence[Detections]) -> list[Truth]:
    """The labels that suit these detections: a COCO file's own `bbox`, if every one is an upright box."""
    sides = (each.polygons - np.roll(each.polygons, 1, axis=1) for each in detections)
    upright = all((abs(each).min(2) < 0.02).all() for each in sides)
    return [Truth.of(sample.for_upright_boxes() if upright else sample) for sample in samples]


def _stems(dataset: Dataset, scored: Sequence[Sample]) -> dict[str, str]:
    """Names by stem, where a stem is unique only within the split. Other tools know an image by that."""
    uses = Counter(sample.image.stem for sample in scored)
    taken = {sample.name for sample in (*dataset.samples, *scored)}
    return {stem: sample.name for sample in scored if uses[stem := sample.image.stem] == 1 and stem not in taken}
