"""Bounding boxes and windows in NumPy. An hbox or a window is x1, y1, x2, y2."""

from collections.abc import Iterator

import numpy as np
import shapely

OUTWARD = np.array([-1, -1, 1, 1])
"""The way in which each side of an hbox moves as it grows."""

_CHUNK = 1 << 12


def hboxes_of(polygons: np.ndarray) -> np.ndarray:
    """(N, K, 2) -> (N, 4)."""
    return np.concatenate([polygons.min(1), polygons.max(1)], 1)


def extent(windows: np.ndarray) -> np.ndarray:
    return np.concatenate([windows[:, :2].min(0), windows[:, 2:].max(0)])


def clamp(hboxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    return hboxes.clip(windows[..., [0, 1, 0, 1]], windows[..., [2, 3, 2, 3]])


def overhang(hboxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """How far each hbox (N, 4) reaches beyond its window; 0 inside it."""
    return ((hboxes - windows) * OUTWARD).max(1, initial=0)


def meeting_pairs(a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, a chunk at a time, the indices (2, P) into hboxes a (N, 4) and b (M, 4) of the pairs that meet."""
    tree = shapely.STRtree(shapely.box(*b.T))
    for start in range(0, len(a), _CHUNK):
        yield tree.query(shapely.box(*a[start : start + _CHUNK].T)) + np.array([[start], [0]])


def rectangle_around(points: np.ndarray, angle: float) -> np.ndarray:
    """The rectangle (4, 2) at `angle` around points (K, 2)."""
    frame = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turned = points @ frame
    (left, top), (right, bottom) = turned.min(0), turned.max(0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ frame.T
