"""Ultralytics' side of `tools/speed.py`. It is imported only inside these jobs, offline and in a scratch folder."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml

from msyolo.analysis.complexity import count
from msyolo.benchmark.isolation import hand_over
from msyolo.benchmark.peer.images import examples, training_images
from msyolo.benchmark.peer.library import import_ultralytics, write_dataset
from msyolo.benchmark.timing import STAGES
from msyolo.defaults import SCORE_THR
from msyolo.formats import Dataset
from msyolo.inference.backends.runtimes import open_graph

from .jobs import Setup, epoch_state, take_turns


class Peer(NamedTuple):
    model: str  # such as yolo11n-obb
    classes: int


def _build(peer: Peer, setup: Setup) -> Any:
    """An untrained model, from the description that Ultralytics ships."""
    ultralytics = import_ultralytics(tempfile.mkdtemp(dir=setup.scratch))
    from ultralytics.nn.tasks import yaml_model_load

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


def train(peer: Peer, imgsz: int, batch: int, dataset: Dataset, indices: list[int] | None, setup: Setup) -> None:
    """Its default training, less the validation and plots that our side does not make either."""
    model = _build(peer, setup)
    images = training_images(dataset, "train", indices, imgsz, model.task == "detect")
    data = write_dataset(examples(images), list(map(str, range(peer.classes))), oriented=model.task == "obb")

    def before_epoch(trainer: Any) -> None:
        torch.set_num_threads(setup.threads)
        hand_over(epoch_state(trainer.train_loader))

    model.add_callback("on_train_epoch_start", before_epoch)
    model.train(data=data, imgsz=imgsz, batch=batch, epochs=setup.schedule, val=False, plots=False, project=os.getcwd())
