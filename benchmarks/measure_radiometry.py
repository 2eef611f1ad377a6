"""The shipped weights on SSDD's 8-bit chips: as they are, transposed, and in the types that radar comes in."""

import argparse
from dataclasses import replace

import numpy as np

from msyolo import Detector
from msyolo.defaults import SCORE_THR
from msyolo.formats import read_dataset, read_image
from msyolo.scoring import Truth, score

FORMS = {
    "8-bit": lambda grey: grey.astype(np.uint8),
    "transposed": lambda grey: grey.T.astype(np.uint8, order="C"),
    "uint16": lambda grey: (grey * 16).astype(np.uint16),
    "amplitude": lambda grey: grey / 255,
    "power": lambda grey: (grey / 255) ** 2,
    "decibels": lambda grey: 20 * np.log10(grey.clip(0.5) / 255),
    "decibels from -25 to 0": lambda grey: (20 * np.log10(grey.clip(0.5) / 255)).clip(-25, 0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="SSDD's folder")
    parser.add_argument("--split", default="test")
    parser.add_argument("--every", type=int, default=1, help="use every Nth image")
    parser.add_argument("--score-thr", type=float, default=SCORE_THR)
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    samples = read_dataset(arguments.data).split(arguments.split)[:: arguments.every]
    chips, truths = [read_image(sample.image)[..., 1] for sample in samples], [*map(Truth.of, samples)]
    detector = Detector.load("msyolo11-n_ssdd", precision=arguments.precision)
    for name, convert in FORMS.items():
        found = [detector(convert(chip.astype(np.float32)), arguments.score_thr) for chip in chips]
        turned = name == "transposed"
        labels = [replace(each, polygons=each.polygons[..., ::-1].copy()) for each in truths] if turned else truths
        scores = score(labels, found, detector.classes)
        print(f"{name}: mAP50 {scores['mAP50']:.3f}, mAP50_95 {scores['mAP50_95']:.3f}", flush=True)


if __name__ == "__main__":
    main()
