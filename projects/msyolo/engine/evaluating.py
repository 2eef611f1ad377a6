"""Scoring a `Detector` on whole images, for validation and testing alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.device import get_device
from mmengine.dist import get_dist_info
from mmengine.evaluator import Evaluator

from msyolo.defaults import SCORE_THR
from msyolo.evaluation.metric import data_sample
from msyolo.files import replacing
from msyolo.formats import Sample
from msyolo.formats.areas import on_ground
from msyolo.imagery.images import open_image
from msyolo.imagery.raster import Raster
from msyolo.inference.detector import Detector
from msyolo.inference.result import Result
from msyolo.inference.scanning import Scan
from msyolo.structures import Detections, Truth
from msyolo.tiling.rule import Tiling
from msyolo.tiling.tileset import Scene, merge_placed
from msyolo.viz.boxes import save_jpeg
from msyolo.viz.outcomes import draw_outcomes

from .hooks.progress import progress_bar


def tiling_for(detector: Detector, scenes: Sequence[Scene], tile: int | None) -> tuple[Tiling, list[str]]:
    """The detector's own, unless `tile` overrules it or the scenes are cut already; and notes for the user."""
    if scenes[0].tiles:
        return Tiling.of(detector.info, 0), ["The tiles' detections are merged, and whole scenes are scored."]
    tiling = Tiling.of(detector.info, tile)
    return tiling, tiling.notes([(each.sample.width, each.sample.height) for each in scenes], detector.info.imgsz)


def detect_scenes(
    detector: Detector,
    scenes: Sequence[Scene],
    tiling: Tiling,
    score_thr: float,
    evaluator: Evaluator,
    show_dir: Path | None = None,
) -> None:
    """Have `evaluator` process this process's share of `scenes`. With `show_dir`, save a picture of each image."""
    rank, processes = get_dist_info()
    # The sampler fills the last round with repeats, as gathering the results needs.
    share = [scenes[index] for index in DefaultSampler(scenes, shuffle=False)]
    batch = None if get_device() == "cuda" else 1  # on a CPU, a batch gains nothing
    scans = (
        scan
        for area, alike in groupby(share, lambda scene: None if scene.tiles else scene.sample.area)
        for scan in detector.scan(
            _rasters(detector, list(alike)), replace(tiling, area=area), score_thr, batch, show_dir is not None
        )
    )
    evaluator.dataset_meta = {"classes": detector.classes}
    backend, labelled = detector.backend, any(len(scene.sample.labels) for scene in scenes)

    def scored(sample: Sample) -> Sample:
        # An OpenMMLab detector's kind of box is known only once it has run.
        return sample.for_upright_boxes() if backend.box_width == 4 else sample

    with progress_bar("Scoring", len(share)) as bar:
        for turn, scene in enumerate(share):
            found = []
            for file, scan in zip(scene.files, scans, strict=False):
                found.append(scan.merged())
                if show_dir is not None and turn * processes + rank < len(scenes):
                    labels = scored(file) if labelled else None
                    _save_picture(scan, found[-1], labels, detector.classes, show_dir / f"{file.name}.jpg")
            whole = merge_placed(list(zip(scene.tiles.values(), found, strict=True))) if scene.tiles else found[0]
            sample = scored(scene.sample)
            evaluator.process([data_sample(sample, on_ground(whole, sample), backend.box_width)])
            bar.update()


def _rasters(detector: Detector, scenes: Sequence[Scene]) -> Iterator[Raster]:
    for scene in scenes:
        for file in scene.files:
            with open_image(file.image, detector.info.bands, detector.info.stretch) as raster:
                yield raster


def _save_picture(scan: Scan, found: Detections, sample: Sample | None, classes: Sequence[str], path: Path) -> None:
    """With the hits, misses and false alarms, where there is a labelled `sample`."""
    found = found.take(found.scores >= SCORE_THR)
    if sample is None:
        picture = Result(found.polygons, found.scores, found.labels, classes, scan.size, scan.overview).draw()
    else:
        scale = np.divide(scan.overview.shape[1::-1], scan.size)
        picture = draw_outcomes(
            scan.overview, Truth.of(sample), on_ground(found, sample), classes, 0, scale, sample.area
        )
    with replacing(path) as partial:
        save_jpeg(picture, partial)
