"""The quickest proof that a detector, its kernels and the labels fit together: it must learn four images by heart."""

import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mmengine import Config
from mmengine.hooks import Hook
from torch import nn

from msyolo.config.data import METRIC
from msyolo.config.editing import kind, nested
from msyolo.engine.hooks.progress import announce
from msyolo.engine.plan import Plan, plan_training
from msyolo.engine.runner import Runner
from msyolo.errors import UserError
from msyolo.formats import Dataset, read_dataset
from msyolo.imagery.images import open_image
from msyolo.tiling.cutting import cut_scene
from msyolo.tiling.rule import Tiling
from msyolo.tiling.tileset import tile_side
from msyolo.tiling.writing import write_tile

IMAGES, TARGET = 4, 0.8
_PASSES_PER_SCORE = 5


class Outcome(NamedTuple):
    map50: float
    passes: int
    seconds: float


class _StopAtTarget(Hook):
    map50 = 0.0

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self.map50 = metrics["msyolo/mAP50"]
        runner.train_loop.stop_training = self.map50 >= TARGET
        loss = runner.message_hub.get_scalar("train/loss").current()
        announce(runner.logger, f"  pass {runner.epoch}  loss {loss:.3f}  mAP50 {self.map50:.3f}")


def overfit(config: str | Path, data: str | Path, imgsz: int, passes: int) -> Outcome:
    """Train on the first `IMAGES` images with objects, without augmentation, until their mAP50 reaches `TARGET`."""
    with tempfile.TemporaryDirectory() as scratch:
        plan = few_images_plan(config, data, imgsz, Path(scratch))
        _learn_quickly(plan.cfg, passes)
        runner, stop, started = Runner.from_plan(plan), _StopAtTarget(), time.monotonic()
        runner.register_hook(stop)
        for module in runner.model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 1.0  # a batch is all the data, so its statistics are the right ones
        runner.train()
    return Outcome(stop.map50, runner.epoch, time.monotonic() - started)


def few_images_plan(config: str | Path, data: str | Path, imgsz: int, scratch: Path) -> Plan:
    """To train and validate on the same `IMAGES` images. Of large scenes, these are tiles in `scratch`."""
    folder = read_dataset(data)
    if tile_side(folder) or not Tiling.for_training(folder.split("train"), imgsz).whole_up_to:
        _write_tiles(folder, imgsz, scratch / "tiles")
        folder = read_dataset(scratch / "tiles")
    chosen = [index for index, sample in enumerate(folder.split("train")) if not sample.difficult.all()][:IMAGES]
    if not chosen:
        raise UserError(f"No training image of {folder.root} has an object to score.")
    plan = plan_training(config, folder, imgsz, tile=0, cfg_options={"train_dataloader.dataset.keep_copies": True})
    cfg = plan.cfg
    cfg.work_dir = str(scratch / "run")
    tested = cfg.test_dataloader.dataset
    tested.update(split="train", indices=chosen, tile=0)
    cfg.update(val_dataloader=cfg.test_dataloader, val_evaluator={"type": METRIC}, val_cfg={"type": "msyolo.ValLoop"})
    learned = cfg.train_dataloader.dataset
    steady = ("Load", "Convert", "Resize", "Pad", "Pack")
    learned.update(indices=chosen, pipeline=[step for step in learned.pipeline if kind(step).startswith(steady)])
    return plan


def _write_tiles(folder: Dataset, size: int, out: Path) -> None:
    """The first training tiles that hold an object to score, as a dataset of plain images."""
    tiles = ((scene, tile) for scene in folder.split("train") for tile in cut_scene(scene, size, 0))
    chosen = list(islice(((scene, tile) for scene, tile in tiles if 0 in tile.difficulties), IMAGES))
    if not chosen:
        raise UserError(f"No {size} px tile of {folder.root} holds a whole object. Raise --imgsz.")
    for scene, tile in chosen:
        with open_image(scene.image) as raster:
            write_tile(out / "train", raster, tile, size, 1, [f"class{each}" for each in range(len(folder.classes))])


def _learn_quickly(cfg: Config, passes: int) -> None:
    """The check's own optimiser. A pretrained backbone is frozen, and fewer proposals are sampled."""
    if cfg.model.backbone.get("init_cfg") and "frozen_stages" in cfg.model.backbone:
        cfg.model.backbone.frozen_stages = 4
    cfg.train_dataloader.batch_size = IMAGES
    cfg.train_cfg = {"type": "EpochBasedTrainLoop", "max_epochs": passes, "val_interval": _PASSES_PER_SCORE}
    # Adam moves the output layers, and an RPN's has a ninth of the inputs of a dense head's.
    rates = {"lr": 0.005, "adam_ratio": 1.0 if "rpn_head" in cfg.model else 0.1, "linear_ratio": 0.04}
    cfg.optim_wrapper = {"optimizer": {"type": "msyolo.Muon", "momentum": 0.7, "weight_decay": 0, **rates}}
    if kind(cfg.model.backbone) == "Darknet":
        # Orthogonalising its many wide filters takes several times the arithmetic of the pass itself.
        cfg.optim_wrapper = {"optimizer": {"type": "Adam", "lr": 0.0005, "betas": (0.7, 0.99), "fused": True}}
    cfg.param_scheduler = [{"type": "msyolo.RampLR", "by_epoch": False, "warmup": 0.02, "final": 0.1}]
    cfg.custom_hooks, cfg.default_hooks = None, {"checkpoint": None}
    for stage in nested((cfg.model.get("train_cfg") or {}).get("rcnn")):
        if "num" in stage:
            stage.num = min(stage.num, 128)
    for stage in nested([cfg.model.get("train_cfg"), cfg.model.get("test_cfg")]):
        for key in {"nms_pre", "max_per_img"} & stage.keys():
            stage[key] = min(stage[key], 300)
