"""Timing a detector from decoded images to boxes, stage by stage."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from msyolo.defaults import SCORE_THR
from msyolo.engine.optim.precision import fast_dtype
from msyolo.formats import Sample
from msyolo.imagery.bands import repeated
from msyolo.imagery.images import open_image
from msyolo.inference.detector import Detector

from .selection import some_of

STAGES = ("preprocess", "network", "postprocess")
_IMAGES, _MAX_SIDE = 8, 1024

Staged = Callable[[Sequence[np.ndarray]], dict[str, float]]
"""Detects in BGR images. It gives the milliseconds of each of `STAGES`, and the count of "boxes", for all together."""


def describe_machine(threads: int | None = None) -> str:
    """Virtual processors of different generations share one name, so their instructions are named too."""
    parts = [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    bfloat16 = " and bfloat16" * (fast_dtype(torch.device("cpu")) == torch.bfloat16)
    processor = f"{torch.cpu.get_capabilities()['cpu_name']} with {torch.backends.cpu.get_cpu_capability()}{bfloat16}"
    parts += [processor, f"threads: {threads or torch.get_num_threads()}"]
    return ", ".join([*parts, f"torch {torch.__version__}"])


def square_images(samples: Sequence[Sample]) -> list[np.ndarray]:
    """The central squares of a few samples. Squares give every detector the same input shape, however it pads."""
    squares = []
    for sample in some_of(samples, _IMAGES):
        with open_image(sample.image) as image:
            side = min(image.width, image.height, _MAX_SIDE)
            left, top = (image.width - side) // 2, (image.height - side) // 2
            squares.append(np.ascontiguousarray(image.read((left, top, left + side, top + side))))
    return squares


def now_ms() -> float:
    """The clock, once the device has finished its work."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return 1000 * time.perf_counter()


def run_stages(detector: Detector, images: Sequence[np.ndarray]) -> dict[str, float]:
    """A `Staged` call, on squares that are scaled whole."""
    backend, marks = detector.backend, [now_ms()]
    inputs = backend.preprocess(
        np.stack([repeated(detector.to_input(image)[0], detector.info.channels) for image in images])
    )
    marks.append(now_ms())
    outputs = backend.network(inputs, SCORE_THR)
    marks.append(now_ms())
    found = backend.postprocess(outputs, SCORE_THR)
    marks.append(now_ms())
    times = dict(zip(STAGES, np.diff(marks).tolist(), strict=True))
    return {**times, "boxes": sum(len(each.scores) for each in found)}


def time_calls(
    detect: Staged, images: Sequence[np.ndarray], batch: int, calls: int, seconds: float = float("inf")
) -> dict[str, float]:
    """Medians per image of each stage, of the "total" and of the boxes, over `calls` batches after an untimed one.

    The untimed call compiles for this shape and fills the caches. After `seconds`, three calls are enough.
    """
    stream = itertools.cycle(images)
    detect([images[0]] * batch)
    deadline = now_ms() + 1000 * seconds
    records: list[dict[str, float]] = []
    while len(records) < calls and (len(records) < 3 or now_ms() < deadline):
        chosen = list(itertools.islice(stream, batch))
        start = now_ms()
        records.append({**detect(chosen), "total": now_ms() - start})
    return {key: statistics.median(record[key] for record in records) / batch for key in records[0]}
