"""Time tools/evaluate.py, and a bootstrap, on a synthetic job of DIOR-R's size and on half of it.

python benchmarks/time_evaluate.py [IMAGES ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch

from msyolo.evaluation.reading import read_results
from msyolo.formats import read_dataset
from msyolo.formats.writers.task1 import write_task1
from msyolo.geometry import rbox_to_polygon
from msyolo.scoring.bootstrap import resample

CLASSES = [f"class{number:02}" for number in range(20)]
LOW, HIGH = [0, 0, 10, 10, -1.5], [800, 800, 120, 60, 1.5]


def write_job(root, images):
    """About 11 objects an image, as in DIOR-R, and 100 detections, of which up to three lie on each object."""
    rng = np.random.default_rng(0)
    blank = cv2.imencode(".png", np.zeros((800, 800), np.uint8))[1].tobytes()
    for name in ("images", "labelTxt"):
        (root / "test" / name).mkdir(parents=True)
    for image in range(images):
        count = rng.geometric(1 / 11)
        objects, labels = rng.uniform(LOW, HIGH, (count, 5)), rng.choice(rng.integers(20, size=2), count)
        corners = rbox_to_polygon(torch.tensor(objects)).flatten(1).round().tolist()
        lines = (f"{' '.join(map(str, box))} {CLASSES[label]} 0\n" for box, label in zip(corners, labels, strict=True))
        (root / f"test/labelTxt/{image}.txt").write_text("".join(lines))
        (root / f"test/images/{image}.png").write_bytes(blank)
        copied = rng.integers(count, size=min(3 * count, 100))
        boxes, kinds, scores = rng.uniform(LOW, HIGH, (100, 5)), rng.integers(20, size=100), rng.random(100) / 2
        boxes[: len(copied)] = objects[copied] + rng.normal(0, [2, 2, 2, 2, 0.05], (len(copied), 5))
        kinds[: len(copied)], scores[: len(copied)] = labels[copied], rng.random(len(copied))
        yield str(image), rbox_to_polygon(torch.tensor(boxes)).numpy(), scores, kinds


if __name__ == "__main__":
    for images in sorted(map(int, sys.argv[1:])) or (5869, 11738):
        with tempfile.TemporaryDirectory() as scratch:
            data, found = Path(scratch, "data"), Path(scratch, "found")
            write_task1(found, CLASSES, write_job(data, images))
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
            tool = Path(__file__).parents[1] / "tools/evaluate.py"
            subprocess.run([sys.executable, tool, data, found, "--json"], check=True, capture_output=True)
            wall, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"{images} images: evaluate.py {wall:.1f} s ({cpu:.1f} s of CPU), {after.ru_maxrss / 2**20:.2f} GiB")
            results, _ = read_results(read_dataset(data), found)
            matches, started = results.matches, time.monotonic()
            resample(matches, "mAP50")
            print(f"{images} images: one run's 1,000 resamples {time.monotonic() - started:.1f} s")
