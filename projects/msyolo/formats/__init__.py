"""Label files to and from plain records. Nothing here needs OpenMMLab, and only cutting scenes needs torch."""

import importlib
from typing import TYPE_CHECKING, Any

from msyolo.formats.records import Dataset, Sample
from msyolo.imagery.images import read_image

if TYPE_CHECKING:
    from msyolo.formats.check.checks import quick_check
    from msyolo.formats.reader import read_dataset

__all__ = ["Dataset", "Sample", "quick_check", "read_dataset", "read_image"]
_ON_FIRST_USE = {"quick_check": "check.checks", "read_dataset": "reader"}


def __getattr__(name: str) -> Any:
    """The readers load GDAL's vector drivers and PROJ, which would slow the start of every prediction."""
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
