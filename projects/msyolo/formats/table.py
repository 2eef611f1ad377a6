"""Every label format, by the name that reports and a dataset's YAML use."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msyolo.formats.discovery.documents import Read
from msyolo.formats.discovery.layout import Parse
from msyolo.formats.parsers import (
    coco,
    columns,
    csvfile,
    cvat,
    dota,
    hrsc,
    labelme,
    labelstudio,
    nwpu,
    soda,
    voc,
    xview,
    yolo,
)
from msyolo.formats.text import LineError


class Format(NamedTuple):
    """A format has `parse` if each image has a label file, and `read` if one file labels many.

    Attributes:
        fits: Whether a file's content shows this format. None where nothing sets it apart.
        secondary: Whether a folder's other labels go first, as those that were converted from a tool's own files do.
    """

    suffix: str
    fits: Callable[[Path], bool] | None = None
    parse: Parse | None = None
    read: Read | None = None
    classes: Sequence[str] = ()
    secondary: bool = False

    def shown_by(self, path: Path) -> bool:
        try:
            return path.suffix.lower() == self.suffix and self.fits is not None and self.fits(path)
        except LineError, OSError:
            return False


FORMATS = {
    "dota": Format(".txt", parse=dota.parse),
    "yolo": Format(".txt", parse=yolo.parse),
    "nwpu": Format(".txt", parse=nwpu.parse, classes=nwpu.CLASSES),
    "ucas-aod": Format(".txt", columns.fits_ucas, columns.parse_ucas),
    "vedai": Format(".txt", columns.fits_vedai, read=columns.read_vedai, secondary=True),
    "voc": Format(".xml", parse=voc.parse),
    "hrsc2016": Format(".xml", hrsc.fits, hrsc.parse, classes=hrsc.CLASSES),
    **{name: Format(".xml", partial(voc.shows, sign), voc.parse) for name, sign in voc.DIALECTS.items()},
    "cvat": Format(".xml", cvat.fits, read=cvat.read, secondary=True),
    "labelme": Format(".json", labelme.fits, labelme.parse, secondary=True),
    "soda-a": Format(".json", soda.fits, soda.parse, secondary=True),
    "label-studio": Format(".json", labelstudio.fits, read=labelstudio.read, secondary=True),
    "xview": Format(".geojson", xview.fits, read=xview.read, secondary=True),
    "csv": Format(".csv", csvfile.fits, read=csvfile.read, secondary=True),
    "coco": Format(".json", coco.fits, read=coco.read),
}


def format_of(examples: Iterable[Path]) -> str | None:
    """The first format that one of these label files shows."""
    return next((name for path in examples for name, each in FORMATS.items() if each.shown_by(path)), None)
