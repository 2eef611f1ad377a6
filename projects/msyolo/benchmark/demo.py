"""The demo: three detectors trained briefly on the same data, and one table."""

import itertools
import time
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps
from tabulate import tabulate

from msyolo.engine.pictures import check_outside
from msyolo.engine.testing import test
from msyolo.engine.training import train
from msyolo.errors import UserError
from msyolo.formats import read_dataset

from .synthetic import write_scenes

MODELS = {
    "YOLO11n-OBB": "baselines/yolo11-n-obb_dior-r.py",
    "MS-YOLOv11": "msyolo/msyolo11-n_dior-r.py",
    "HWANet-OBB": "hwanet/hwanet-n-obb_dior-r.py",
}
_SCORES = ("precision", "recall", "mAP50", "mAP75", "mAP50_95")
_SCENES, _SCENE_SIZE, _REAL_SIZE = {"train": 500, "test": 100}, 96, 256
# What keeps the demo to minutes on any dataset: images seen in training, epochs, and images scored.
_MAX_SEEN, _MAX_EPOCHS, _MAX_SCORED = 2000, 40, 250


def run_demo(
    configs: Path,
    data: str | None = None,
    imgsz: int | None = None,
    epochs: int | None = None,
    work_dir: str | None = None,
) -> str:
    """Train and test each of `MODELS`, whose paths are under `configs`, and return the report."""
    out = _new_folder(work_dir)
    if data is None:
        write_scenes(out / "scenes", _SCENES, _SCENE_SIZE)
    else:
        check_outside(out, data)
    folder = read_dataset(data or out / "scenes")
    split = folder.default_test_split if folder.splits[folder.default_test_split] else "train"
    available = len(folder.split("train"))
    learned = _spread(available, available if epochs else _MAX_SEEN)
    scored = _spread(len(folder.split(split)), _MAX_SCORED)
    epochs = epochs or min(round(_MAX_SEEN / len(learned)), _MAX_EPOCHS)
    imgsz = imgsz or (_SCENE_SIZE if data is None else _REAL_SIZE)
    training = {
        "train_dataloader.dataset.indices": learned,
        **dict.fromkeys(["val_dataloader", "val_evaluator", "val_cfg"]),
    }

    rows = []
    for name, config in MODELS.items():
        print(f"\n{name}", flush=True)
        started = time.monotonic()
        checkpoint = train(configs / config, folder.root, imgsz, epochs, 8, work_dir=out / name, cfg_options=training)
        seconds = time.monotonic() - started
        scores: Any = test(
            configs / config,
            checkpoint,
            folder.root,
            split=split,
            work_dir=out / name,
            show_dir=out / name / "pictures",
            cfg_options={"test_dataloader.dataset.indices": scored},
        )
        rows.append([name, *(scores[key] for key in _SCORES), f"{seconds:.0f} s"])

    source = "SYNTHETIC scenes, which say nothing about real images" if data is None else str(folder.root)
    held_out = "training images, as the data has no other" if split == "train" else f"held-out {split} images"
    table = tabulate(rows, ["Model", *_SCORES, "training"], "github", floatfmt=".3f", missingval="-")
    report = (
        f"Data: {source}.\nTrained from scratch for {epochs} epochs on {len(learned)} images at {imgsz} px; "
        f"scored on {len(scored)} {held_out}.\nRuns this short do not rank the models.\n\n{table}\n"
    )
    (out / "table.md").write_text(report, encoding="utf-8", errors="replace")
    _contact_sheet(out).save(out / "detections.jpg", quality=90)
    return f"{report}\nPictures: {out / 'detections.jpg'}, and each model's own in {out / '*' / 'pictures'}"


def _new_folder(work_dir: str | None) -> Path:
    if work_dir is None:
        names = (Path("work_dirs", f"demo-{number}".removesuffix("-1")) for number in itertools.count(1))
        return next(name for name in names if not name.exists())
    if Path(work_dir).exists() and (not Path(work_dir).is_dir() or any(Path(work_dir).iterdir())):
        raise UserError(f"{work_dir} is not an empty folder. Choose a new --work-dir.")
    return Path(work_dir)


def _spread(count: int, most: int) -> list[int]:
    """At most `most` evenly spaced indices below `count`."""
    chosen = min(count, most)
    return [index * count // chosen for index in range(chosen)]


def _contact_sheet(out: Path, columns: int = 4, side: int = 400, title: int = 30) -> Image.Image:
    """The same images in a row for each model."""
    sheet = Image.new("RGB", (columns * side, len(MODELS) * (side + title)), "white")
    for row, name in enumerate(MODELS):
        top = row * (side + title)
        ImageDraw.Draw(sheet).text((4, top + 4), name, "black", ImageFont.load_default(20))
        pictures = sorted((out / name / "pictures").iterdir())
        for column, index in enumerate(_spread(len(pictures), columns)):
            with Image.open(pictures[index]) as picture:
                sheet.paste(ImageOps.contain(picture, (side - 4, side)), (column * side, top + title))
    return sheet
