"""The records that every layer shares: labelled objects, detections, and what a model says of itself."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from msyolo.errors import UserError

MAX_IMGSZ = 8192
MAX_BANDS = 512  # OpenCV's limit

STRETCH_KINDS = ("linear", "amplitude", "power", "decibels")
Stretch = tuple[Any, ...]
"""A kind, limits, or a kind and then limits. Limits are the values that become 0 and 255: one pair, or one for each
band. With none, each image's own are measured. Only "linear" and "amplitude" change 8-bit images too."""

_STRETCH_RULE = f"one of {', '.join(STRETCH_KINDS)}, or pairs of a low and a higher value, or both"


def _is_stretch(stretch: Any) -> bool:
    if not (isinstance(stretch, tuple) and stretch):
        return False
    limits = stretch[1:] if stretch[0] in STRETCH_KINDS else stretch
    pairs = zip(limits[::2], limits[1::2], strict=False)
    return _all(limits, int | float) and len(limits) % 2 == 0 and all(-math.inf < a < b < math.inf for a, b in pairs)


def checked_stretch(given: Any) -> Stretch | None:
    """A user's word, list or array as a `Stretch` of builtin values."""
    parts = given.tolist() if isinstance(given, np.ndarray) else given
    parts = parts if isinstance(parts, list | tuple) else [parts]
    stretch = tuple(each.tolist() if isinstance(each, np.generic | np.ndarray) else each for each in parts)
    if given is not None and not _is_stretch(stretch):
        raise UserError(f"The stretch must be {_STRETCH_RULE}, not {given!r:.80}.")
    return None if given is None else stretch


def overruling_stretch(given: Any) -> Stretch | None:
    """As `checked_stretch`, where bare limits hold for 8-bit images too."""
    stretch = checked_stretch(given)
    return stretch if stretch is None or stretch[0] in STRETCH_KINDS else ("linear", *stretch)


def channels_for(bands: Sequence[int] | None) -> int:
    """The width of a network's input. One band is repeated three times, so that it suits any pretrained stem."""
    return len(bands) if bands and len(bands) > 1 else 3


@dataclass(frozen=True)
class Truth:
    """The labelled objects in one image."""

    polygons: np.ndarray  # (N, 4, 2), in pixels
    labels: np.ndarray  # (N,), indices into the classes
    difficult: np.ndarray  # (N,), bool

    @classmethod
    def of(cls, sample: Any) -> Self:
        """From any record with these three fields, such as a `msyolo.formats.Sample`."""
        return cls(sample.polygons, sample.labels, sample.difficult)


@dataclass(frozen=True)
class Detections:
    """What a detector found in one image, in any order."""

    polygons: np.ndarray  # (M, 4, 2), in pixels
    scores: np.ndarray  # (M,)
    labels: np.ndarray  # (M,), indices into the classes

    def take(self, index: np.ndarray) -> Detections:
        """The detections that a mask or an array of indices selects."""
        return Detections(self.polygons[index], self.scores[index], self.labels[index])


@dataclass(frozen=True)
class ModelInfo:
    """All that a checkpoint or an export says of itself besides its layers. docs/export.md lists the entries.

    Attributes:
        imgsz: The longer side of the network's input.
        image_side: The side of a window in an image's own pixels: that of the training tiles, or else the median
            longer side of the training images.
        tiled: Whether every training image was a tile, so that the model knows objects at one scale only.
        whole_up_to: The longest training image that was scaled whole.
        resize: How a window reaches the input size. "area" and "bilinear" keep its shape, "stretch" does not, and
            "none" leaves it as it is.
        aspect: The width over the height of the box that a window is fitted into.
        pad: The grey with which a window is then padded to that box, if it is.
        own_steps: Steps of the test pipeline that the entries above cannot express, so that only its config runs it.
        bands: Those that it was trained on, counted from 1. None leaves the choice to each file's colours.
        stretch: That of training. None, as after training on 8-bit images, lets each image's own values decide.
        trained_on: The `short_digest` of each image that it, or the weights that it started from, was trained on.
    """

    classes: tuple[str, ...]
    imgsz: int
    image_side: int
    tiled: bool = False
    whole_up_to: int = 0
    resize: str = "area"
    aspect: float = 1.0
    pad: int | None = None
    own_steps: tuple[str, ...] = ()
    bands: tuple[int, ...] | None = None
    stretch: Stretch | None = None
    trained_on: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        """The values come from files and from users."""
        bands = self.bands
        rules = {
            "classes": ("a list of class names", self.classes and _all(self.classes, str)),
            "imgsz": (f"a whole number from 32 to {MAX_IMGSZ}", _within(self.imgsz, 32, MAX_IMGSZ)),
            "image_side": ("a number of pixels", _within(self.image_side, 1, 2**31)),
            "tiled": ("true or false", isinstance(self.tiled, bool)),
            "whole_up_to": ("a number of pixels", _within(self.whole_up_to, 0, 2**31)),
            "resize": ("area, bilinear, stretch or none", self.resize in ("area", "bilinear", "stretch", "none")),
            "aspect": ("from 1/32 to 32", isinstance(self.aspect, float) and 1 / 32 <= self.aspect <= 32),
            "pad": ("a grey from 0 to 255", self.pad is None or _within(self.pad, 0, 255)),
            "own_steps": ("a list of names", _all(self.own_steps, str)),
            "bands": ("a list of band numbers", bands is None or (_all(bands, int) and len(bands) <= MAX_BANDS)),
            "stretch": (_STRETCH_RULE, self.stretch is None or _is_stretch(self.stretch)),
            "trained_on": ("a list of digests", _all(self.trained_on, str)),
        }
        for name, (expected, holds) in rules.items():
            if not holds:
                raise UserError(f"{name} must be {expected}, not {getattr(self, name)!r:.80}.")

    @classmethod
    def from_dict(cls, entries: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Other entries are ignored."""
        values: dict[str, Any] = dict.fromkeys(("classes", "imgsz", "image_side"))
        values |= {each.name: entries[each.name] for each in fields(cls) if each.name in entries}
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def channels(self) -> int:
        return channels_for(self.bands)

    def bands_to_read(self, given: Sequence[int] | None) -> Sequence[int] | None:
        """Those of training, unless as many others are `given`."""
        bands = self.bands if given is None else tuple(given)
        if channels_for(bands) != self.channels:
            count = "one band or three" if self.channels == 3 else f"{self.channels} bands"
            raise UserError(f"The model takes {count}, not {given}.")
        return bands

    def resized(self, imgsz: int | None) -> Self:
        if imgsz is None:
            return self
        return replace(self, imgsz=imgsz, resize="area" if self.resize == "none" else self.resize)


def _all(values: Any, kind: Any) -> bool:
    return isinstance(values, tuple) and all(isinstance(value, kind) for value in values)


def _within(value: Any, low: int, high: int) -> bool:
    return isinstance(value, int) and low <= value <= high


@dataclass(frozen=True)
class Padding:
    """An image grows at the bottom and right to a multiple of `pad_multiple`, filled with `pad_rgb` (from 0 to 1)."""

    pad_multiple: int
    pad_rgb: Sequence[float]

    def grown(self, side: int) -> int:
        return side + -side % self.pad_multiple

    @property
    def bgr(self) -> list[int]:
        """The fill in bytes."""
        return [round(255 * part) for part in reversed(self.pad_rgb)]
