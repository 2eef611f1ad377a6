"""The registered dataset and its transforms."""

from .colour import RandomHSV
from .dataset import FolderDataset
from .loading import LoadSample
from .mosaic import MosaicAffine

__all__ = ["FolderDataset", "LoadSample", "MosaicAffine", "RandomHSV"]
