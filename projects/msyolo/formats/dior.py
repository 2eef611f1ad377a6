"""DIOR-R: 23,463 optical images of 800 x 800 px, in 20 classes (Cheng et al. 2022; CC BY-NC 4.0).

    JPEGImages-trainval/00001.jpg
    JPEGImages-test/11726.jpg
    Annotations/Oriented Bounding Boxes/00001.xml     <object><robndbox> with four named corners in pixels
    ImageSets/Main/{train,val,test}.txt               5,862, 5,863 and 11,738 images

The images may also lie together in `JPEGImages/`. The classes are in the DIOR paper's order, which is alphabetical;
MMRotate puts `dam` after the two expressway classes.
"""

from pathlib import Path

from msyolo.formats import voc
from msyolo.formats.layout import Layout, child

EXPECTS = "JPEGImages-trainval/ and Annotations/Oriented Bounding Boxes/"
CLASSES = (
    "airplane",
    "airport",
    "baseballfield",
    "basketballcourt",
    "bridge",
    "chimney",
    "dam",
    "expressway-service-area",
    "expressway-toll-station",
    "golffield",
    "groundtrackfield",
    "harbor",
    "overpass",
    "ship",
    "stadium",
    "storagetank",
    "tenniscourt",
    "trainstation",
    "vehicle",
    "windmill",
)
_CORNERS = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]


def find(root: Path) -> Layout | None:
    labels = child(child(root, "Annotations"), "Oriented Bounding Boxes")
    images = [path for end in ("", "-trainval", "-test") if (path := child(root, f"JPEGImages{end}"))]
    if labels is None or not images:
        return None
    return voc.layout(root, images, labels, "robndbox", _CORNERS, CLASSES)
