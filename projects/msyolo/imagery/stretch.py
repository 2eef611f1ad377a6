"""From values of any depth to 256 levels. `structures.Stretch` is the notation for a stretch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from msyolo.structures import Stretch

PERCENTILES = (0.5, 99.5)

_DECIBELS = (-70, -3)  # where the median of calibrated backscatter lies
_SPECKLE = 0.04  # the median difference between neighbours, as a share of their sum
_POWER_PEAK = 60  # the brightest targets over the median. Power has the square of amplitude's ratio.
_PEAK, _CLUTTER = 99.99, 12  # radar's white: this percentile, but no more than so many times the median
_BLACK_DB = 100


def parts(stretch: Stretch | None) -> tuple[str | None, NDArray[np.float64]]:
    """Its kind, if it names one, and its limits (K, 2), of which there may be none."""
    words = [each for each in stretch or () if isinstance(each, str)]
    return (words[0] if words else None), np.array((stretch or ())[len(words) :], np.float64).reshape(-1, 2)


def recognise(sample: NDArray[np.float64], neighbours: NDArray[np.float64], is_float: bool) -> str:
    """The kind of the values (N, bands), given those of the pixels next to them. NaN is no-data."""
    values = sample[np.isfinite(sample)]
    if not values.size:
        return "linear"
    least, median, peak = np.percentile(values, (0, 50, _PEAK))
    if is_float and _DECIBELS[0] < median < _DECIBELS[1]:
        return "decibels"
    both = np.isfinite(sample + neighbours)
    if sample.shape[1] > 1 or least < 0 or not both.any() or peak < 3 * median:
        return "linear"
    grain = np.median(abs(sample - neighbours)[both] / (sample + neighbours)[both].clip(1e-30))
    if grain < _SPECKLE and peak < _CLUTTER * median:  # filtered radar has no speckle, but still its bright targets
        return "linear"
    return "power" if is_float and peak > _POWER_PEAK * median else "amplitude"


def limits_of(sample: NDArray[np.float64], kind: str) -> tuple[float, float]:
    """The values that become 0 and 255, from a sample of any shape in which NaN is no-data.

    On open sea, the usual percentiles would make the clutter white. So radar keeps zero as black, and room for targets.
    """
    values = sample[np.isfinite(sample)]
    if not values.size:
        return 0.0, 0.0
    if kind == "decibels" and np.ptp(values):  # the floor stands for zero
        values = values[values > values.min()]
    low, median, high, peak = np.percentile(values, (PERCENTILES[0], 50, PERCENTILES[1], _PEAK)).tolist()
    if kind == "linear":
        return low, high
    if kind == "decibels":
        white = min(peak, max(high, median + 20 * float(np.log10(_CLUTTER))))
        return white - _BLACK_DB, white
    return 0.0, max(min(peak, max(high, median * _CLUTTER ** (2 if kind == "power" else 1))), 0.0)


def stretched(values: NDArray[Any], usable: NDArray[np.bool_], kind: str, limits: NDArray[Any]) -> NDArray[np.uint8]:
    """(H, W, bands) between `limits` (1 or bands, 2). Power and decibels become amplitude, which 8-bit radar shows."""
    dtype = np.promote_types(values.dtype, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # no-data may be the lowest float
        if kind == "decibels":
            white = limits[:, 1]
            values, limits = 10 ** ((values - white.astype(dtype)) / 20), 10 ** ((limits - white[:, None]) / 20)
        elif kind == "power":
            values, limits = np.sqrt(values.clip(0), dtype=dtype), np.sqrt(limits.clip(0))
        low, high = limits.T
        scaled = np.subtract(values, low, dtype=dtype)
        scaled *= (255 / (high - low).clip(1e-30)).astype(dtype)
    np.copyto(scaled, 0, where=~usable)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def in_words(stretch: Stretch) -> str:
    """What a stretch does, to follow "Values are"."""
    kind, limits = parts(stretch)
    taken = {None: "", "linear": "", "amplitude": "taken as radar amplitude, and "}.get(
        kind, f"taken as radar {kind}, converted to amplitude, and "
    )
    ranges = ", ".join(f"{low:.6g} to {high:.6g}" for low, high in limits[:8]) + ", ..." * (len(limits) > 8)
    return f"{taken}stretched {f'from {ranges}' if ranges else 'by the range of each image'}"
