"""HRSC2016: optical images of ships in harbour and at sea (Liu et al. 2017).

    FullDataSet/AllImages/100000001.bmp
    FullDataSet/Annotations/100000001.xml     <HRSC_Object> with <mbox_cx>, <mbox_cy>, <mbox_w>, <mbox_h> in pixels,
                                              and a clockwise <mbox_ang> in radians
    ImageSets/{train,val,trainval,test}.txt

The download's `Train/` and `Test/` folders, which repeat those files, do as well. There is one class, `ship`, as in
MMRotate's default; the finer <Class_ID> is not read.
"""

from pathlib import Path

from msyolo.formats.discovery.folders import Folders
from msyolo.formats.discovery.layout import UNSPLIT, Size, Source, check_size
from msyolo.formats.discovery.listing import subfolders
from msyolo.formats.labels import Label
from msyolo.formats.parsers.xmlfile import Element, XmlFile
from msyolo.formats.problems import Problems

ROOT_TAG = "HRSC_Image"
CLASSES = ("ship",)
_BOX = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")


def find(root: Path) -> list[Source]:
    """The official download, whose lists lie one level above its images."""
    root = root.parent if root.name.casefold() == "fulldataset" else root
    top = subfolders(root)
    full = subfolders(top.get("fulldataset"))
    if "imagesets" not in top or not {"allimages", "annotations"} <= full.keys():
        return []
    folders = Folders(root, ".xml", {UNSPLIT: ([full["allimages"]], full["annotations"])})
    return [folders.source("hrsc2016", parse, CLASSES)]


def fits(path: Path) -> bool:
    return bool(len(XmlFile(path, ROOT_TAG).root))


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    file = XmlFile(path, ROOT_TAG)
    if (width := file.root.find("Img_SizeWidth")) is not None:
        sides = width.text, file.root.findtext("Img_SizeHeight")
        check_size(sides, size, image, path, width.sourceline, problems)
    return problems.each(path, lambda item: _label(file, item), file.root.iter("HRSC_Object"))


def _label(file: XmlFile, item: Element) -> Label:
    return Label("ship", file.turned_box(item, _BOX), file.difficult(item), item.sourceline)
