"""Wavelet detectors for small, rotated objects, as an MMRotate extension."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msyolo.inference.detector import Detector

__version__ = "0.6.0"
__all__ = ["Detector"]


def __getattr__(name: str) -> Any:
    """`Detector` needs torch, so it is imported on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("msyolo.inference.detector"), name)
