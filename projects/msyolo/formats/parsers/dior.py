"""DIOR-R: 23,463 optical images of 800 x 800 px, in 20 classes (Cheng et al. 2022; CC BY-NC 4.0).

    JPEGImages-trainval/00001.jpg
    JPEGImages-test/11726.jpg
    Annotations/Oriented Bounding Boxes/00001.xml     <object><robndbox> with four named corners in pixels
    ImageSets/Main/{train,val,test}.txt               5,862, 5,863 and 11,738 images

The images may also lie together in `JPEGImages/`. The classes are in the DIOR paper's order, which is alphabetical;
MMRotate puts `dam` after the two expressway classes. The original DIOR's upright boxes are read where there are no
oriented ones, or when `Annotations/Horizontal Bounding Boxes` is the path given.

MAR20 has the same folders and tags, with its own classes.
"""

from functools import partial
from pathlib import Path

from msyolo.formats.discovery.folders import Folders
from msyolo.formats.discovery.layout import UNSPLIT, Layout, Source
from msyolo.formats.discovery.listing import subfolders
from msyolo.formats.parsers import voc
from msyolo.formats.problems import Problems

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
LABEL_FOLDERS = {"oriented bounding boxes": "dior-r", "horizontal bounding boxes": "dior"}


def find(root: Path) -> list[Source]:
    top = subfolders(root)
    images = [top[name] for end in ("", "-trainval", "-test") if (name := f"jpegimages{end}") in top]
    inner = subfolders(top.get("annotations"))
    labels = {format_name: inner[name] for name, format_name in LABEL_FOLDERS.items() if name in inner}
    if not labels and {"annotations", "jpegimages-trainval"} <= top.keys():
        labels = {"dior": top["annotations"]}
    found = {name: Folders(root, ".xml", {UNSPLIT: (images, path)}) for name, path in labels.items() if images}
    return [
        folders.loaded_by(name, partial(_load, folders))._replace(secondary=index > 0)
        for index, (name, folders) in enumerate(found.items())
    ]


def _load(folders: Folders, problems: Problems) -> Layout:
    return Layout(folders.splits(problems), voc.parse, CLASSES, other_classes=True)
