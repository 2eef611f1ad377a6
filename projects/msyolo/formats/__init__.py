"""Label files to and from plain records. Nothing here needs OpenMMLab, and only cutting scenes needs torch."""

from msyolo.formats.check.checks import quick_check
from msyolo.formats.reader import read_dataset
from msyolo.formats.records import Dataset, Sample
from msyolo.imagery.images import read_image

__all__ = ["Dataset", "Sample", "quick_check", "read_dataset", "read_image"]
