"""Score large images made of a dataset's test chips, through tools/test.py and through `Detector`."""

import argparse
import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np

from msyolo.cli import as_tool
from msyolo.formats import read_dataset, read_image
from msyolo.formats.parsers.dota import line_of


def write_large(samples, root, how, sides):
    """A test split in which each chip is "laid out" on a dark square, or "enlarged", to the next of `sides` in turn."""
    rng, folder = np.random.default_rng(0), root / "test"
    folder.mkdir(parents=True)
    for sample, side in zip(samples, itertools.cycle(sides)):
        chip = read_image(sample.image)
        if how == "enlarged":
            image = cv2.resize(chip, None, fx=side / sample.longer_side, fy=side / sample.longer_side)
            polygons = sample.polygons * side / sample.longer_side
        else:
            image = np.full((side, side, 3), np.median(chip), np.uint8)
            x, y = rng.integers(0, [side - sample.width + 1, side - sample.height + 1])
            image[y : y + sample.height, x : x + sample.width] = chip
            polygons = sample.polygons + np.array([x, y])
        cv2.imwrite(folder / f"{sample.name}.png", image)
        (folder / f"{sample.name}.txt").write_text("".join(line_of(each.flat, "ship", 0) for each in polygons))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("checkpoint")
    parser.add_argument("ssdd")
    parser.add_argument("--every", type=int, default=1, help="use only every so many chips")
    arguments = parser.parse_args()
    with as_tool():
        from msyolo import Detector
        from msyolo.engine.testing import test
        from msyolo.scoring import Truth, score

        chips, detector = (
            read_dataset(arguments.ssdd).split("test")[:: arguments.every],
            Detector.load(arguments.checkpoint),
        )
        for how in ("laid out", "enlarged"):
            with tempfile.TemporaryDirectory() as folder:
                write_large(chips, data := Path(folder, "data"), how, [700, 900, 1200, 1500, 2000])
                tested = test(arguments.config, arguments.checkpoint, data, work_dir=Path(folder, "out"))
                samples = read_dataset(data).split("test")
                found = [detector(each.image, 0.001) for each in samples]
                predicted = score(list(map(Truth.of, samples)), found, detector.classes)
                print(
                    f"{how}: mAP50 {tested['mAP50']:.4f} by test.py, {predicted['mAP50']:.4f} by Detector", flush=True
                )


if __name__ == "__main__":
    main()
