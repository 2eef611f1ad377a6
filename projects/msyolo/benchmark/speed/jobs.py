"""Our side of `tools/speed.py`. Each function is a job for `isolation`, and `peer` has its counterpart."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine import Config
from mmengine.hooks import Hook

from msyolo.analysis.complexity import complexity
from msyolo.benchmark.isolation import hand_over, peak_memory_mb
from msyolo.benchmark.jobs import training_options
from msyolo.benchmark.timing import Staged, run_stages, time_calls
from msyolo.checkpoint.building import build_model, config_info, open_checkpoint
from msyolo.config.editing import load_config
from msyolo.engine.plan import plan_training
from msyolo.engine.runner import Runner, add_hooks
from msyolo.formats import Dataset
from msyolo.inference.detector import Detector
from msyolo.structures import ModelInfo


@dataclass(frozen=True)
class Setup:
    """What every contender gets alike."""

    images: Sequence[np.ndarray]
    batches: Sequence[int]
    rounds: int
    threads: int
    schedule: int  # the epochs that training is set up for; only the first few are run
    scratch: Path


def is_config(path: Path) -> bool:
    return path.suffix == ".py"


def take_turns(detect: Staged, setup: Setup, runtime: str, precision: str) -> None:
    """Hand over the runtime and precision, and then the times of each round for each batch size."""
    hand_over((runtime, precision))
    for batch in setup.batches:
        for _ in range(setup.rounds):
            times = time_calls(detect, setup.images, batch, math.ceil(len(setup.images) / batch))
            hand_over({**times, "peak_mb": peak_memory_mb()})


def _model(path: Path) -> tuple[Any, ModelInfo, Config | None]:
    if not is_config(path):
        return open_checkpoint(path)
    cfg = load_config(path)
    return build_model(cfg), config_info(cfg), cfg


def size_up(path: Path, sizes: Sequence[int] | None, image: np.ndarray) -> dict[str, Any]:
    """The `complexity` at each of the "sizes", the count of "classes", and the Ultralytics model most like this one."""
    model, info, _ = _model(path)
    family = "yolov8" if type(model.backbone).__name__ == "YOLOv8Backbone" else "yolo11"
    is_upright = not getattr(getattr(model, "bbox_head", None), "oriented", True)
    return {
        "sizes": {size: complexity(model, image, size) for size in sizes or [info.imgsz]},
        "classes": len(info.classes),
        "peer": family + getattr(model.backbone, "scale", "n") + ("" if is_upright else "-obb"),
    }


def predict(path: Path, imgsz: int, runtime: str, precision: str, setup: Setup) -> None:
    torch.set_num_threads(setup.threads)
    cv2.setNumThreads(setup.threads)
    model, info, cfg = _model(path)
    detector = Detector.of(model, info.resized(imgsz), cfg, runtime, None, precision)
    take_turns(partial(run_stages, detector), setup, detector.backend.runtime, detector.backend.precision)


class _EpochTurns(Hook):
    priority = "HIGHEST"

    def before_train_epoch(self, runner: Runner) -> None:
        hand_over({**epoch_state(runner.train_dataloader), "batch": runner.cfg.train_dataloader.batch_size})


def epoch_state(loader: Any) -> dict[str, Any]:
    """What a training job hands over before each epoch, so that each turn but the first is one whole epoch."""
    return {"images": len(loader.dataset), "peak_mb": peak_memory_mb()}


def train(path: Path, imgsz: int, batch: int | None, data: Dataset, indices: list[int] | None, setup: Setup) -> None:
    torch.set_num_threads(setup.threads)
    plan = plan_training(path, data, imgsz, setup.schedule, batch, cfg_options=training_options("train", indices))
    plan.cfg.update(work_dir=tempfile.mkdtemp(dir=setup.scratch), log_level="ERROR")
    add_hooks(plan.cfg)
    runner = Runner.from_plan(plan)
    runner.register_hook(_EpochTurns())
    runner.train()
