"""The labelling tools' formats, and datasets that YAML describes."""

import json

import numpy as np
import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset

BOX = [(20, 10), (20, 50), (40, 10), (40, 50)]
REGION = {"type": "rectanglelabels", "value": {"x": 20, "y": 10, "width": 20, "height": 20, "rotation": 90}}
REGION["value"]["rectanglelabels"] = ["小 艇"]
FILES = {
    "labelme": ("a.json", {"shapes": [{"label": "小 艇", "shape_type": "rectangle", "points": [[40, 50], [20, 10]]}]}),
    "label-studio": (
        "x.json",
        [{"data": {"i": "/data/upload/1/0a1b2c3d-a.jpg"}, "annotations": [{"result": [REGION]}]}],
    ),
    "cvat": (
        "annotations.xml",
        '<annotations>\n<image name="a.jpg"><tag label="day"/>\n'
        '<box label="小 艇" xtl="10" ytl="20" xbr="50" ybr="40" rotation="90"/></image></annotations>',
    ),
    "dota": ("a.txt", "20 10 40 10 40 50 20 50 小 艇 0\n"),
}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_each_gives_the_same_box(folder, name, windows):
    file, content = FILES[name]
    text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
    files = {file.upper(): "\ufeff" + text.replace("\n", "\r\n")} if windows else {file: text}
    data = read_dataset(folder({"a.jpg": None, **files}))
    assert (data.format, data.classes) == (name, ("小 艇",))
    assert sorted(map(tuple, data.samples[0].polygons[0].round(3).tolist())) == BOX


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": '{"shapes": [\n{"label": "x", "shape_type": "point", "points": [[9, 9]]}]}'}, "json:2: a 'point'"),
        ({"a.txt": "0 .7 .6 .1 .1 .68 .58 .72 .62"}, "pose labels"),
        ({"a.txt": "0 .3 .3 .3 .3 .2 .2 2 .4 .4 2"}, "pose labels"),
        ({"a.txt": "2 .5 .5 .1 .1", "data.yaml": "nc: 2"}, "unknown class 2"),
        ({"set.yaml": "format: voc\nall: {images: ., labels: /mnt/none}"}, "yaml:2: there is no labels at"),
    ],
)
def test_what_would_be_misread_is_an_error(folder, files, message):
    with pytest.raises(UserError, match=message):
        read_dataset(folder({"a.jpg": None, **files}))


def test_the_yaml_that_an_unknown_layout_is_shown_reads_it(folder):
    xml = "<annotation><object><name>x</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax>"
    files = {f"photos/{season}/{season}.jpg": None for season in ("spring", "autumn")}
    root = folder(files | {f"boxes/{n}/{n}.xml": f"{xml}</bndbox></object></annotation>" for n in ("spring", "autumn")})
    with pytest.raises(UserError, match="known layout") as caught:
        read_dataset(root)
    folder({"dataset.yaml": str(caught.value).partition("in the folder:")[2].partition("The formats")[0]})
    splits = read_dataset(root).splits.values()
    assert [[sample.name for sample in found] for found in splits] == [["spring"], ["autumn"], []]


def test_sodas_ignored_regions_are_unlabelled_ground(folder):
    polys = [[10, 10, 30, 10, 30, 20, 10, 20], [100, 0, 200, 0, 200, 100, 100, 100]]
    content = {"images": {}, "categories": [{"id": 0, "name": "ship"}, {"id": 1, "name": "ignore"}]}
    text = json.dumps(content | {"annotations": [{"poly": poly, "category_id": i} for i, poly in enumerate(polys)]})
    files = {"Annotations/train/a.json": text, "Annotations/val/b.json": text}
    data = read_dataset(folder(files | {"Images/a.jpg": None, "Images/b.jpg": None}))
    (sample,) = data.splits["val"]
    assert data.classes == ("ship",) and np.allclose(sample.area.bounds, (0, 0, 100, 100))


@pytest.mark.parametrize(("parts", "expected"), [("p", ["a", "b", ""]), ("pt", ["cab", "", ""])])
def test_a_cvat_project_under_all_loses_no_image(folder, parts, expected):
    image = '<image name="{}.jpg" subset="{}"><box label="x" xtl="10" ytl="20" xbr="50" ybr="40"/></image>'.format
    exports = {"p": image("a", "Train") + image("b", "Validation"), "t": image("c", "default")}
    files = {f"{name}.xml": f"<annotations>{images}</annotations>" for name, images in exports.items()}
    settings = {"format": "cvat", "all": [{"images": "i", "labels": f"{name}.xml"} for name in reversed(parts)]}
    files |= {"i/a.jpg": None, "i/b.jpg": None, "i/c.jpg": None, "set.yaml": json.dumps(settings, indent=1)}
    data = read_dataset(folder(files))
    assert ["".join(sample.name for sample in found) for found in data.splits.values()] == expected
    assert all(len(sample.labels) == 1 for sample in data.samples)
