"""Detectors timed in turns, from the arguments of `tools/speed.py`.

A machine's speed drifts. So every contender waits in a process of its own, each gets a turn in every round, and a
ratio is taken within each round.
"""

import importlib.metadata
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from msyolo.benchmark.isolation import in_turns, isolated
from msyolo.benchmark.selection import spread
from msyolo.benchmark.speed import jobs as speed_jobs
from msyolo.benchmark.speed import peer as peer_jobs
from msyolo.benchmark.synthetic import SYNTHETIC, write_scenes
from msyolo.benchmark.tables import Record
from msyolo.benchmark.timing import describe_machine, square_images
from msyolo.errors import UserError
from msyolo.formats import Dataset, read_dataset

from .jobs import Setup, is_config
from .peer import Peer

_PLAIN = "torch", "float32"
"""Ultralytics' default runtime and precision."""
_BATCH = 8
# Both sides train as in a run of 30 epochs, and stop before either turns its mosaic off.
_SCHEDULE, _UNTIMED_EPOCHS = 30, 11


@dataclass(frozen=True)
class _Model:
    name: str
    path: Path
    sizes: dict[int, Record]  # its complexity at each input size
    peer: Peer | None


def measure_speed(
    configs: Sequence[str],
    data: str | None = None,
    imgsz: Sequence[int] | None = None,
    batch: int | None = None,
    threads: int | None = None,
    runtime: str = "auto",
    precision: str = "auto",
    rounds: int = 5,
    epochs: int = 3,
    train_images: int | None = None,
    peer: str | None = None,
    peer_model: str | None = None,
) -> Record:
    """The terms, and a list of records for each of "complexity", "inference" and "training"."""
    if peer_model and not peer:
        raise UserError("--peer-model needs --peer ultralytics.")
    version = peer and _peer_version()
    with tempfile.TemporaryDirectory(prefix="msyolo-") as scratch:
        if data is None:
            write_scenes(Path(scratch, "scenes"), {"train": 32, "test": 8}, 192)
        dataset = read_dataset(data or Path(scratch, "scenes"))
        if epochs and any(is_config(Path(each)) for each in configs) and not dataset.splits["train"]:
            raise UserError(f"{dataset.root} has no training images. To time only inference, add --epochs 0.")
        setup = Setup(
            square_images(dataset.splits[dataset.default_test_split] or dataset.split("all")),
            sorted({1, batch or _BATCH}),
            rounds,
            threads or torch.get_num_threads(),
            max(_SCHEDULE, epochs + _UNTIMED_EPOCHS),
            Path(scratch),
        )
        models = list(_models(configs, imgsz, setup, peer, peer_model))
        trainable = [model for model in models if epochs and is_config(model.path)]
        return {
            "machine": describe_machine(setup.threads),
            "data": SYNTHETIC if data is None else dataset.name,
            "images": len(setup.images),
            "peer": version and f"Ultralytics {version}",
            "untrained": [model.name for model in models if is_config(model.path)],
            "complexity": _complexity(models, setup),
            "inference": _inference(models, (runtime, precision), setup),
            "training": _training(trainable, dataset, train_images, batch, epochs, setup),
        }


def _peer_version() -> str:
    try:
        return importlib.metadata.version("ultralytics")
    except importlib.metadata.PackageNotFoundError:
        raise UserError("--peer needs Ultralytics, the optional extra: make setup EXTRAS=dev,peer") from None


def _models(
    configs: Sequence[str], imgsz: Sequence[int] | None, setup: Setup, peer: str | None, peer_model: str | None
) -> Iterator[_Model]:
    paths = list(dict.fromkeys(map(Path, configs)))
    names = [
        path.stem if is_config(path) or not path.exists() else f"{path.resolve().parent.name}/{path.name}"
        for path in paths
    ]
    for name, path in zip(names, paths, strict=True):
        found = isolated(speed_jobs.size_up, path, imgsz, setup.images[0])
        if peer and any(size % 32 for size in found["sizes"]):
            raise UserError("With --peer, --imgsz must be a multiple of 32, or the two sides get different inputs.")
        rival = Peer(peer_model or found["peer"], found["classes"]) if peer else None
        yield _Model(name if names.count(name) == 1 else str(path), path, found["sizes"], rival)


def _peer_name(peer: Peer) -> str:
    return f"Ultralytics {peer.model}, {peer.classes} class{'es' * (peer.classes > 1)}"


def _complexity(models: Sequence[_Model], setup: Setup) -> list[Record]:
    ours = [{"model": each.name, "imgsz": size, **counts} for each in models for size, counts in each.sizes.items()]
    peers = dict.fromkeys((model.peer, size) for model in models for size in model.sizes if model.peer)
    return ours + [
        {"model": _peer_name(peer), "imgsz": size, **isolated(peer_jobs.size_up, peer, size, setup)}
        for peer, size in peers
    ]


def _rounds(label: str, count: int, turns: Sequence[Callable[[], Record]]) -> list[list[Record]]:
    """What each contender hands over in each round, with the turn's "seconds". The order flips, to cancel a trend."""
    results: list[list[Record]] = [[] for _ in turns]
    for number in range(count if turns else 0):
        print(f"{label} {number + 1}/{count}", file=sys.stderr, flush=True)
        for turn, own in list(zip(turns, results, strict=True))[:: -1 if number % 2 else 1]:
            started = time.perf_counter()
            own.append({**turn(), "seconds": time.perf_counter() - started})
    return results


def _inference(models: Sequence[_Model], chosen: tuple[str, str], setup: Setup) -> list[Record]:
    """A record says whether its runtime is its side's "default". Ours name their "peer"."""
    turns: dict[tuple[Any, ...], Callable[[], Any]] = {}
    entries: list[Record] = []
    with ExitStack() as stack:

        def enter(job: Any, subject: Any, size: int, mode: tuple[str, str], **entry: Any) -> tuple[str, str]:
            if (subject, size, mode) not in turns:
                turn = stack.enter_context(in_turns(job, subject, size, *mode, setup))
                mode = turn()  # what "auto" came to
                turns[subject, size, mode] = turn
                entries.append({**entry, "imgsz": size, "runtime": mode[0], "precision": mode[1]})
            return mode

        for model in models:
            ours = {"model": model.name, "peer": model.peer and _peer_name(model.peer)}
            for size in model.sizes:
                default = enter(speed_jobs.predict, model.path, size, chosen, **ours, default=True)
                if model.peer:
                    enter(speed_jobs.predict, model.path, size, _PLAIN, **ours, default=False)
                    for mode in (_PLAIN, (default[0].replace("cuda-graphs", "torch"), default[1])):
                        enter(peer_jobs.predict, model.peer, size, mode, model=ours["peer"], default=mode == _PLAIN)
        timed = {size: _rounds(f"Batch {size}, round", setup.rounds, list(turns.values())) for size in setup.batches}
    return [
        {**entry, "batch": batch, "rounds": own}
        for batch, results in timed.items()
        for entry, own in zip(entries, results, strict=True)
    ]


def _training(
    models: Sequence[_Model], dataset: Dataset, limit: int | None, batch: int | None, epochs: int, setup: Setup
) -> list[Record]:
    """Each round is one epoch at a model's first input size."""
    samples = dataset.splits["train"]
    indices = spread(len(samples), limit) if limit else None
    turns: dict[tuple[Any, ...], Callable[[], Any]] = {}
    entries = []
    with ExitStack() as stack:
        for model in models:
            size = next(iter(model.sizes))
            job = in_turns(speed_jobs.train, model.path, size, batch, dataset, indices, setup)
            turns[model.name,] = stack.enter_context(job)
            used = turns[model.name,]()["batch"]
            peer = model.peer and model.peer._replace(classes=len(dataset.classes))
            entries.append({"model": model.name, "peer": peer and _peer_name(peer), "imgsz": size, "batch": used})
            if peer and (key := (peer, size, used)) not in turns:
                turns[key] = stack.enter_context(in_turns(peer_jobs.train, *key, dataset, indices, setup))
                turns[key]()
                entries.append({"model": _peer_name(peer), "imgsz": size, "batch": used})
        timed = _rounds("Epoch", epochs, list(turns.values()))
    return [{**entry, "rounds": own} for entry, own in zip(entries, timed, strict=True)]
