"""SSDD with rotated boxes: 1,160 SAR images and 2,587 ships (Zhang et al. 2021, Official-SSDD; Apache-2.0).

    JPEGImages/000001.jpg
    Annotations/000001.xml         <object><rotated_bndbox> with the corners <x1>, <y1>, ..., <y4> in pixels
    ImageSets/Main/train.txt       928 images
    ImageSets/Main/test.txt        232 images, ten of them byte-identical to training images

The official download holds this under `RBox_SSDD/voc_style/`; any of those levels may be given.
The centre, size and angle stored beside the corners are not read.
"""

from pathlib import Path

from msyolo.formats import voc
from msyolo.formats.layout import Layout, child, children

EXPECTS = "JPEGImages/ and Annotations/*.xml"
_CORNERS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")


def find(root: Path) -> Layout | None:
    for level in ("Official-SSDD-OPEN", "RBox_SSDD", "voc_style"):
        root = child(root, level) or root
    images, labels = child(root, "JPEGImages"), child(root, "Annotations")
    if images is None or labels is None or not any(path.suffix.lower() == ".xml" for path in children(labels)):
        return None
    return voc.layout(root, [images], labels, "rotated_bndbox", _CORNERS)
