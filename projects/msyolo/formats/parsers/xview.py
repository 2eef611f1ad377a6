"""xView (Lam et al. 2018): one GeoJSON file whose properties hold the labels in pixels. Its classes are numbers.

train_images/718.tif
xView_train.geojson     "properties": {"image_id": "718.tif", "type_id": 41, "bounds_imcoords": "x1,y1,x2,y2"}
"""

from pathlib import Path

from msyolo.formats.discovery.documents import Document
from msyolo.formats.jsonfile import JsonFile, Row
from msyolo.formats.labels import Label, class_name, numbers, upright_corners
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, head


def fits(path: Path) -> bool:
    return b'"bounds_imcoords"' in head(path)


def read(path: Path, problems: Problems) -> Document:
    def label(row: Row) -> tuple[str, Label]:
        line, feature = row
        match feature.get("properties"):
            case {"image_id": str(image), "type_id": kind, "bounds_imcoords": str(box)} if box.count(",") == 3:
                corners = upright_corners(*numbers(box.split(","), path, line))
                return image, Label(class_name(kind, path, line), corners, False, line)
        raise LineError(path, line, 'expected "image_id", "type_id", and four numbers in "bounds_imcoords".')

    file = JsonFile(path)
    file.require("features", "an xView file")
    return Document.of(problems.each(path, label, file.rows("features")))
