"""The steps of one row. Each runs in a process of its own, and returns plain data."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config

from msyolo import __version__
from msyolo.analysis.complexity import complexity
from msyolo.benchmark.report.pictures import draw
from msyolo.checkpoint.building import fit_config, load_model
from msyolo.checkpoint.file import LAST, read_checkpoint, recorded
from msyolo.config.editing import kind, load_config, merge_options, nested
from msyolo.datasets.selection import scenes_to_score
from msyolo.engine.testing import test
from msyolo.engine.training import train
from msyolo.errors import UserError
from msyolo.evaluation.reading import truths_for
from msyolo.formats.classes import class_key
from msyolo.formats.parsers.task1 import read_task1
from msyolo.inference.detector import Detector
from msyolo.scoring import Detections, Matches
from msyolo.scoring.bootstrap import resample

from .files import read_json, write_json
from .isolation import peak_memory_mb
from .selection import Selection, spread
from .suite import Row
from .timing import describe_machine, run_stages, time_calls

_WITH_GAPS = ("mAP50", "mAP50_95", "mAP50_small")


def row_config(row: Row) -> Config:
    cfg = load_config(row.config)
    merge_options(cfg, row.cfg_options)
    return cfg


def training_options(split: str, indices: list[int] | None) -> dict[str, Any]:
    """Train on these images of `split`, or on all. Nothing is validated, so a run's time is that of training."""
    chosen = {"train_dataloader.dataset.split": split, "train_dataloader.dataset.indices": indices}
    return {**chosen, "val_dataloader": None, "val_evaluator": None, "val_cfg": None}


def train_row(row: Row, seed: int, data: Selection, folder: Path) -> dict[str, Any]:
    """Train into `folder`, or go on with the run in it."""
    indices = spread(len(data.trainable), row.train_images)
    options = row.cfg_options | training_options(data.train_split, indices if row.train_images else None)
    update_clock(folder / LAST)
    run: dict[str, Any] = {"resume": (folder / LAST).exists(), "cfg_options": options, "device": row.device}
    last = train(row.config, data.dataset, row.imgsz, row.epochs, row.batch, seed, folder, crop=row.crop, **run)
    spent, schedule = trained_here(last, len(indices)), describe_checkpoint(last)
    shortened = schedule["epochs"] < load_config(row.config).train_cfg.get("max_epochs", 0)
    return {**schedule, "shortened": shortened, **spent}


def trained_here(last: Path, images: int) -> dict[str, Any]:
    """What the training that has just ended in `last` took."""
    return {
        "train_images": images,
        "seconds": update_clock(last),
        "peak_mb": peak_memory_mb(),
        "machine": describe_machine(),
    }


def update_clock(last: Path) -> float:
    """The seconds that led to the last checkpoint, over all the attempts at this run. A new attempt starts now."""
    path, seconds = last.with_name("clock.json"), 0.0
    if path.exists() and last.exists():
        clock = read_json(path)
        seconds = clock["seconds"] + max(last.stat().st_mtime - clock["started"], 0)
    write_json(path, {"seconds": seconds, "started": time.time()})
    return seconds


def describe_checkpoint(path: Path) -> dict[str, Any]:
    """What a checkpoint records of its training."""
    meta = read_checkpoint(path)["meta"]
    settings = meta.get("settings", {})
    if settings.get("resume"):  # load_from then names the run's own checkpoint
        settings["load_from"] = settings.get("started_from")
    optimizer = (settings.get("optim_wrapper") or {}).get("optimizer")
    started_from = ", ".join(Path(source).name for source in starting_weights(settings)) or "none"
    return {
        "epochs": meta.get("epoch") or (1 if meta.get("iter") else None),  # a run by iterations counts as one
        "batch": (settings.get("train_dataloader") or {}).get("batch_size"),
        "crop": next((step["crop"] for step in nested(settings.get("train_dataloader")) if "crop" in step), None),
        "tiled": bool(recorded(meta).get("tiled")),
        "optimizer": kind(optimizer) if optimizer else None,
        "imgsz": recorded(meta).get("imgsz"),
        # One from another tool, or one written to be shared, does not say how it began.
        "pretraining": started_from if settings and "epoch" in meta else "unknown",
    }


def starting_weights(settings: Mapping[str, Any]) -> list[str]:
    """The files, addresses and hub names that a config's weights start from."""
    starts = nested([node.get("init_cfg") for node in nested(settings.get("model"))])
    named = [settings.get("load_from"), *(node.get("repo") or node.get("checkpoint") for node in starts)]
    return [str(source) for source in named if source]


def score_row(row: Row, checkpoint: Path, data: Selection, folder: Path) -> dict[str, Any]:
    """Test into `folder`, and give the `outcome`."""
    check_unseen(checkpoint, recorded(read_checkpoint(checkpoint)["meta"]).get("trained_on", ()), data)
    options = {**row.cfg_options, "test_dataloader.dataset.indices": data.indices, "test_evaluator": None}
    scores: Any = test(
        row.config, checkpoint, data.dataset, row.imgsz, data.split, folder, cfg_options=options, device=row.device
    )
    return outcome(scores, data, folder)


def check_unseen(checkpoint: Path, trained_on: Sequence[str], data: Selection) -> None:
    unseen, _ = scenes_to_score(data.dataset, data.split, data.indices, trained_on)
    # The scenes of a folder of tiles are new objects each time that they are read.
    if [(each.sample.name, each.sample.area) for each in unseen] != [(each.name, each.area) for each in data.scored]:
        raise UserError(
            f"{checkpoint} was trained on some of the {data.split} images, so it compares with no other row."
        )


def outcome(scores: dict[str, Any], data: Selection, folder: Path) -> dict[str, Any]:
    """What is kept of the test in `folder`. The shown images are drawn there.

    With each class's PR "curves" and the scores on the bootstrap's "draws", a run can be compared with any other on
    the same images, without its checkpoint or its predictions.
    """
    # A given checkpoint may spell the classes in its own way, and know others.
    known = {class_key(name): each for name, each in scores["per_class"].items()}
    scores["per_class"] = {name: known.get(class_key(name), {"AP50": None}) for name in data.dataset.classes}
    rows, _ = read_task1(folder / "predictions", data.dataset.classes, [sample.name for sample in data.scored])
    found = [Detections(*each) for each in rows]
    truths = truths_for(data.scored, found)
    for number, index in enumerate(data.shown, 1):
        draw(data.scenes[index], truths[index], found[index], data.dataset.classes, folder / f"picture-{number}.jpg")
    matches = Matches(truths, found, data.dataset.classes)
    return {
        "msyolo": __version__,
        "scores": scores,
        "curves": {name: curve.envelope().round(4).tolist() for name, curve in matches.curves.items()},
        "draws": {key: np.ma.masked_invalid(resample(matches, key).round(5)).tolist() for key in _WITH_GAPS},
    }


def time_row(row: Row, checkpoint: Path, imgsz: int | None, images: Sequence[np.ndarray]) -> dict[str, Any]:
    """Speed, memory and size. Every row runs in PyTorch and float32, since only some have a faster runtime."""
    stored = read_checkpoint(checkpoint)
    cfg = fit_config(row_config(row), stored)
    model, info = load_model(checkpoint, cfg, stored)
    detector = Detector.of(model, info.resized(imgsz or info.imgsz), cfg, device=row.device)
    return speed_of(detector, images) | complexity(model, images[0], detector.info.imgsz)


def speed_of(detector: Detector, images: Sequence[np.ndarray]) -> dict[str, Any]:
    times = time_calls(partial(run_stages, detector), images, batch=1, calls=4 * len(images), seconds=5)
    return {
        "imgsz": detector.info.imgsz,
        "fps": 1000 / times["total"],
        "peak_mb": peak_memory_mb(),
        "runtime": f"{detector.backend.runtime} {detector.backend.precision}",
        "machine": describe_machine(),
    }
