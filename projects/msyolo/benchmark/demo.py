"""The demo: the suite of that name, fitted to a few minutes, on the user's data or on synthetic scenes."""

import itertools
import math
import statistics
from pathlib import Path

from msyolo.datasets.selection import TrainingSet
from msyolo.errors import UserError
from msyolo.formats import Dataset, read_dataset
from msyolo.tiling.tileset import scored_scenes

from .comparison import Comparison
from .suite import load_suite
from .synthetic import SYNTHETIC, write_scenes

_SCENES, _SCENE_SIZE, _REAL_SIZE = {"train": 400, "test": 100}, 96, 256
# What keeps the demo to minutes on any dataset. A tile counts as an image.
_IMAGES_SEEN, _MAX_EPOCHS, _IMAGES_SCORED = 1600, 40, 250


def run_demo(configs: Path, data: str | None, imgsz: int | None, epochs: int | None, work_dir: str | None) -> bool:
    """Whether every row finished. With `epochs`, it trains on every training image."""
    out = _new_folder(work_dir)
    if data is None:
        write_scenes(out / "scenes", _SCENES, _SCENE_SIZE)
    dataset = read_dataset(data or out / "scenes")
    imgsz = imgsz or (_SCENE_SIZE if data is None else _REAL_SIZE)
    split = dataset.default_test_split
    available, tiles = len(dataset.split("train")), _tiles_per_image(dataset, imgsz)
    learned = available if epochs else min(available, math.ceil(_IMAGES_SEEN / tiles))
    tiles_per_scene = tiles * len(dataset.split(split)) / len(scored_scenes(dataset, split))
    suite = load_suite(
        configs / "suites" / "demo.py",
        configs,
        imgsz=imgsz,
        epochs=epochs or min(max(round(_IMAGES_SEEN / (learned * tiles)), 1), _MAX_EPOCHS),
        train_images=learned,
        split=split,
        test_images=math.ceil(_IMAGES_SCORED / tiles_per_scene),
    )
    return Comparison(suite, dataset, out, SYNTHETIC if data is None else None).run()


def _tiles_per_image(dataset: Dataset, imgsz: int) -> float:
    """1, unless training will cut the images up to keep their small objects."""
    images = TrainingSet.of(dataset, imgsz)
    return statistics.fmean(len(images.tiling.windows(each.width, each.height)) for each in images.samples)


def _new_folder(work_dir: str | None) -> Path:
    if work_dir is None:
        names = (Path("work_dirs", f"demo-{number}".removesuffix("-1")) for number in itertools.count(1))
        return next(name for name in names if not name.exists())
    if Path(work_dir).exists() and (not Path(work_dir).is_dir() or any(Path(work_dir).iterdir())):
        raise UserError(f"{work_dir} is not an empty folder. Choose a new --work-dir.")
    return Path(work_dir)
