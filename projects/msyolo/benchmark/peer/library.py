"""Ultralytics, offline, and the data in its layout. Importing it changes the process, so only a job may."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml

from msyolo.checkpoint.conversion import ULTRALYTICS_OFFLINE

_REPORTERS = ("sync", "clearml", "comet", "dvc", "mlflow", "raytune", "tensorboard", "wandb")


class Example(NamedTuple):
    image: Path | np.ndarray  # a file to copy, or BGR pixels
    corners: np.ndarray  # (N, 4, 2), as shares of the width and height
    labels: np.ndarray  # (N,)


def import_ultralytics(scratch: str | Path) -> Any:
    """With its analytics, loggers and installs off. `scratch` becomes the current folder, and holds its settings."""
    os.chdir(scratch)
    os.environ.update(ULTRALYTICS_OFFLINE, YOLO_CONFIG_DIR=os.getcwd())
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    import ultralytics.engine.trainer
    from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

    SETTINGS.update({key: False for key in _REPORTERS if key in SETTINGS})
    # Even offline, training would fetch fonts for plots, and on a GPU some weights to try mixed precision on.
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        (USER_CONFIG_DIR / font).touch()
    ultralytics.engine.trainer.check_amp = lambda model: next(model.parameters()).is_cuda
    return ultralytics


def write_dataset(examples: Iterable[Example], classes: Sequence[str], oriented: bool) -> str:
    """Write a copy into the current folder, and give its YAML file. Links would not do: Ultralytics rewrites JPEG
    files that it takes for damaged.

    It insists on validating after the last epoch, so one training image is also its val split.
    """
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    val = None
    for number, (image, corners, labels) in enumerate(examples):
        path = Path("images", f"{number}{image.suffix.lower() if isinstance(image, Path) else '.png'}")
        if isinstance(image, Path):
            shutil.copyfile(image, path)
        else:
            path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
        corners = corners.clip(0, 1)  # or it would drop the whole image
        low, high = corners.min(1), corners.max(1)
        boxes = corners.reshape(-1, 8) if oriented else np.hstack([(low + high) / 2, high - low])
        np.savetxt(f"labels/{number}.txt", np.column_stack([labels, boxes]), "%.6g")
        val = path if len(labels) or not val else val
    Path("val.txt").write_text(f"./{val}\n")
    layout = {"path": os.getcwd(), "train": "images", "val": "val.txt", "names": list(classes)}
    Path("data.yaml").write_text(yaml.safe_dump(layout))
    return os.path.abspath("data.yaml")
