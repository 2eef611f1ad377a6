"""Wavelet detectors for small, rotated objects, as an MMRotate extension."""

import importlib
from typing import TYPE_CHECKING, Any

from msyolo.quiet import import_openmmlab

if TYPE_CHECKING:
    from msyolo.engine.testing import test
    from msyolo.engine.training import train
    from msyolo.inference.detector import Detector

__version__ = "0.8.0"
__all__ = ["Detector", "test", "train"]

_HOMES = {"Detector": "inference.detector", "test": "engine.testing", "train": "engine.training"}


def __getattr__(name: str) -> Any:
    """`Detector` needs torch and the others OpenMMLab, so each is imported on first use."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "Detector":
        import_openmmlab()
    return getattr(importlib.import_module(f"msyolo.{_HOMES[name]}"), name)
