"""Our side of `tools/speed.py`. Each function is a job for `isolation`, and `peer` has its counterpart."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.hooks import Hook

from msyolo.analysis.complexity import complexity
from msyolo.benchmark.isolation import hand_over, peak_memory_mb
from msyolo.benchmark.jobs import training_options
from msyolo.benchmark.timing import Staged, staged, time_calls
from msyolo.checkpoint.building import load_model, untrained_model
from msyolo.checkpoint.card import Card
from msyolo.config.editing import load_config
from msyolo.engine.runner import Runner, add_hooks
from msyolo.engine.training import configure
from msyolo.inference.backends.choice import model_predictor


@dataclass(frozen=True)
class Terms:
    """What every contender gets alike."""

    images: Sequence[np.ndarray]
    batches: Sequence[int]
    rounds: int
    threads: int
    schedule: int  # the epochs that training is set up for; only the first few are run
    scratch: Path


def is_config(path: Path) -> bool:
    return path.suffix == ".py"


def take_turns(detect: Staged, terms: Terms, runtime: str, precision: str) -> None:
    """Hand over the runtime and precision, and then the times of each round for each batch size."""
    hand_over((runtime, precision))
    for batch in terms.batches:
        for _ in range(terms.rounds):
            times = time_calls(detect, terms.images, batch, math.ceil(len(terms.images) / batch))
            hand_over({**times, "peak_mb": peak_memory_mb()})


def _model(path: Path) -> tuple[Any, Card]:
    return untrained_model(load_config(path)) if is_config(path) else load_model(path)


def size_up(path: Path, sizes: Sequence[int] | None, image: np.ndarray) -> dict[str, Any]:
    """The `complexity` at each of the "sizes", the count of "classes", and the Ultralytics model most like this one."""
    model, card = _model(path)
    family = "yolov8" if type(model.backbone).__name__ == "YOLOv8Backbone" else "yolo11"
    is_upright = type(getattr(model, "bbox_head", None)).__name__ == "YOLOHead"
    return {
        "sizes": {size: complexity(model, image, size) for size in sizes or [card.imgsz]},
        "classes": len(card.classes),
        "peer": family + getattr(model.backbone, "scale", "n") + ("" if is_upright else "-obb"),
    }


def predict(path: Path, imgsz: int, runtime: str, precision: str, terms: Terms) -> None:
    torch.set_num_threads(terms.threads)
    cv2.setNumThreads(terms.threads)
    predictor = model_predictor(*_model(path), imgsz, runtime, None, precision, terms.threads)
    take_turns(staged(predictor), terms, predictor.runtime, predictor.precision)


class _EpochTurns(Hook):
    priority = "HIGHEST"

    def before_train_epoch(self, runner: Runner) -> None:
        hand_over({**epoch_state(runner.train_dataloader), "batch": runner.cfg.train_dataloader.batch_size})


def epoch_state(loader: Any) -> dict[str, Any]:
    """What a training job hands over before each epoch, so that each turn but the first is one whole epoch."""
    return {"images": len(loader.dataset), "peak_mb": peak_memory_mb()}


def train(path: Path, imgsz: int, batch: int | None, data: Path, indices: list[int] | None, terms: Terms) -> None:
    torch.set_num_threads(terms.threads)
    cfg, _ = configure(path, data, imgsz, terms.schedule, batch, cfg_options=training_options("train", indices))
    cfg.update(work_dir=tempfile.mkdtemp(dir=terms.scratch), log_level="ERROR")
    add_hooks(cfg)
    runner = Runner.from_cfg(cfg)
    runner.register_hook(_EpochTurns())
    runner.train()
