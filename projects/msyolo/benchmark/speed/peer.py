"""Ultralytics' side of `tools/speed.py`. It is imported only inside these jobs, offline and in a scratch folder."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
import yaml

from msyolo.analysis.complexity import count
from msyolo.benchmark.isolation import hand_over
from msyolo.benchmark.timing import STAGES
from msyolo.checkpoint.conversion import ULTRALYTICS_OFFLINE
from msyolo.defaults import SCORE_THR
from msyolo.formats import Sample, read_image
from msyolo.inference.backends.runtimes import open_graph

from .jobs import Setup, epoch_state, take_turns

_REPORTERS = ("sync", "clearml", "comet", "dvc", "mlflow", "raytune", "tensorboard", "wandb")


class Peer(NamedTuple):
    model: str  # such as yolo11n-obb
    classes: int


def _build(peer: Peer, setup: Setup) -> Any:
    """An untrained model, from the description that Ultralytics ships."""
    os.chdir(tempfile.mkdtemp(dir=setup.scratch))
    os.environ.update(ULTRALYTICS_OFFLINE, YOLO_CONFIG_DIR=os.getcwd())
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    import ultralytics.engine.trainer
    from ultralytics.nn.tasks import yaml_model_load
    from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

    SETTINGS.update({key: False for key in _REPORTERS if key in SETTINGS})
    # Even offline, training would fetch a font for plots, and on a GPU some weights to try mixed precision on.
    (USER_CONFIG_DIR / "Arial.ttf").touch()
    ultralytics.engine.trainer.check_amp = lambda _model: torch.cuda.is_available()
    path = Path(f"{peer.model}.yaml")
    path.write_text(yaml.safe_dump({**yaml_model_load(path.name), "nc": peer.classes}))
    return ultralytics.YOLO(path.resolve())


def size_up(peer: Peer, imgsz: int, setup: Setup) -> dict[str, float]:
    network = _build(peer, setup).model.eval().fuse(verbose=False)
    return count(network, lambda: network(torch.rand(1, 3, imgsz, imgsz)))


def predict(peer: Peer, imgsz: int, runtime: str, precision: str, setup: Setup) -> None:
    """Its own `predict`, whose default is torch in float32. Any other choice replaces only the network's stage."""
    model = _build(peer, setup)

    def detect(images: Sequence[np.ndarray]) -> dict[str, float]:
        results = model.predict(list(images), imgsz=imgsz, conf=SCORE_THR, verbose=False)
        stages = zip(STAGES, ("preprocess", "inference", "postprocess"), strict=True)
        times = {ours: sum(each.speed[theirs] for each in results) for ours, theirs in stages}
        return {**times, "boxes": sum(map(len, results))}

    graph = Path(model.export(format="onnx", imgsz=imgsz, simplify=False)) if runtime != "torch" else None
    detect(setup.images[:1])  # makes its predictor, which picks a thread count of its own
    torch.set_num_threads(setup.threads)
    predictor = model.predictor
    if graph:
        session = open_graph(graph.read_bytes(), runtime, precision)
        predictor.inference = lambda batch: torch.from_numpy(session(batch.cpu().numpy())[0])
    elif precision != "float32":
        mixed = torch.autocast(predictor.device.type, getattr(torch, precision))(predictor.inference)
        predictor.inference = lambda batch: mixed(batch)[0].float()
    take_turns(detect, setup, runtime, precision)


def train(peer: Peer, imgsz: int, batch: int, samples: Sequence[Sample], setup: Setup) -> None:
    """Its default training, less the validation and plots that our side does not make either."""
    model = _build(peer, setup)
    data = _copy_dataset(samples, peer.classes, oriented=model.task == "obb")

    def before_epoch(trainer: Any) -> None:
        torch.set_num_threads(setup.threads)
        hand_over(epoch_state(trainer.train_loader))

    model.add_callback("on_train_epoch_start", before_epoch)
    model.train(data=data, imgsz=imgsz, batch=batch, epochs=setup.schedule, val=False, plots=False, project=os.getcwd())


def _copy_dataset(samples: Sequence[Sample], classes: int, oriented: bool) -> str:
    """A copy in YOLO's layout. Links would not do: Ultralytics rewrites JPEG files that it takes for damaged."""
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    for number, sample in enumerate(samples):
        if (suffix := sample.image.suffix.lower()) in (".jpg", ".jpeg", ".png", ".bmp"):
            shutil.copyfile(sample.image, f"images/{number}{suffix}")
        else:
            cv2.imwrite(f"images/{number}.png", read_image(sample.image))
        corners = (sample.polygons / (sample.width, sample.height)).clip(0, 1)  # or it would drop the whole image
        low, high = corners.min(1), corners.max(1)
        boxes = corners.reshape(-1, 8) if oriented else np.hstack([(low + high) / 2, high - low])
        np.savetxt(f"labels/{number}.txt", np.column_stack([sample.labels, boxes]), "%.6g")
    layout = {"path": os.getcwd(), "train": "images", "val": "images", "names": list(map(str, range(classes)))}
    Path("data.yaml").write_text(yaml.safe_dump(layout))
    return os.path.abspath("data.yaml")
