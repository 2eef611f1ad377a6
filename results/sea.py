"""Draw docs/sea.jpg, a simulated SAR image of ships, and docs/detections.jpg, what the shipped weights find in it."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from msyolo import Detector

DOCS = Path(__file__).resolve().parents[1] / "docs"
SHIPS = [  # centre x and y, length, width, and degrees clockwise
    (70, 60, 46, 11, 35),
    (205, 48, 22, 7, 100),
    (330, 75, 62, 14, 160),
    (452, 50, 30, 8, 60),
    (120, 160, 26, 8, 140),
    (250, 165, 74, 16, 55),
    (400, 170, 40, 10, 10),
    (55, 245, 34, 9, 80),
    (175, 255, 50, 12, 170),
    (335, 250, 20, 7, 30),
    (450, 245, 54, 13, 125),
]
_SHAPE, _LOOKS = (300, 512), 3


def simulate() -> NDArray[np.uint8]:
    """Amplitude: hulls of bright scatterers on a swell, under speckle."""
    random = np.random.RandomState(0)
    y, x = np.indices(_SHAPE)
    power = np.exp(6 * cv2.GaussianBlur(random.randn(*_SHAPE), (0, 0), 12))
    scatterers = np.exp(3 * cv2.GaussianBlur(random.randn(*_SHAPE), (0, 0), 1.2))
    for centre_x, centre_y, length, width, degrees in SHIPS:
        turned = (x - centre_x + 1j * (y - centre_y)) * np.exp(-1j * np.radians(degrees))
        hull = np.abs(2 * turned.real / length) ** 4 + np.abs(2 * turned.imag / width) ** 2 < 1
        power += cv2.GaussianBlur(60 * hull * scatterers, (0, 0), 0.8)
    return (28 * np.sqrt(power * random.gamma(_LOOKS, 1 / _LOOKS, _SHAPE))).clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    cv2.imwrite(str(DOCS / "sea.jpg"), simulate())
    Detector.load("msyolo11-n_ssdd", precision="float32")(DOCS / "sea.jpg").draw().save(DOCS / "detections.jpg")
