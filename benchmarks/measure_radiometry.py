"""mAP50 of the shipped weights on SSDD's 8-bit chips, and on the same chips in the types that radar comes in."""

import argparse

import numpy as np

from msyolo import Detector
from msyolo.formats import read_dataset, read_image
from msyolo.scoring import Truth, score

FORMS = {
    "8-bit": lambda grey: grey.astype(np.uint8),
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
    arguments = parser.parse_args()
    samples = read_dataset(arguments.data).split(arguments.split)[:: arguments.every]
    chips = [read_image(sample.image)[..., 1] for sample in samples]
    detector = Detector.load("msyolo11-n_ssdd", precision="float32")
    for name, convert in FORMS.items():
        found = [detector(convert(chip.astype(np.float32)), 0.001) for chip in chips]
        print(f"{name}: {score([*map(Truth.of, samples)], found, detector.classes)['mAP50']:.3f}", flush=True)


if __name__ == "__main__":
    main()
