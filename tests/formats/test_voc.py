import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset

SSDD = """<annotation>
<size><width>200</width><height>100</height></size>
<object>
<name>ship</name><difficult>1</difficult>
<rotated_bndbox>
<x1>10</x1><y1>20</y1><x2>50</x2><y2>21</y2>
<x3>51</x3><y3>40</y3><x4>11</x4><y4>39</y4>
</rotated_bndbox>
</object>
</annotation>"""
DIOR = """<annotation><object><name>Expressway-Service-area</name><robndbox>
<x_left_top>10</x_left_top><y_left_top>20</y_left_top><x_right_top>50</x_right_top><y_right_top>21</y_right_top>
<x_left_bottom>11</x_left_bottom><y_left_bottom>39</y_left_bottom>
<x_right_bottom>51</x_right_bottom><y_right_bottom>40</y_right_bottom>
</robndbox></object></annotation>"""
CORNERS = [[[10, 20], [50, 21], [51, 40], [11, 39]]]


@pytest.mark.parametrize(
    "xml", [SSDD, "\ufeff" + SSDD.replace("\n", "\r\n"), SSDD.encode("utf-16"), SSDD.replace(">ship<", ">\n ship\n<")]
)
def test_saved_forms(folder, xml):
    data = read_dataset(folder({"JPEGImages/a.jpg": None, "Annotations/a.xml": xml}))
    (sample,) = data.split("all")
    assert (data.classes, sample.polygons.tolist(), sample.difficult.tolist()) == (("ship",), CORNERS, [True])


@pytest.mark.parametrize("level", ["", "RBox_SSDD", "RBox_SSDD/voc_style"])
def test_official_ssdd_download(folder, level):
    files = {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "JPEGImages/c.jpg": None,
        "JPEGImages/d.jpg": None,
        "JPEGImages_test/b.jpg": None,
        "Annotations/a.xml": SSDD,
        "Annotations/b.xml": SSDD,
        "Annotations/c.xml": "",
        "ImageSets/Main/train.txt": "a\r\nc\r\na\r\n",
        "ImageSets/Main/test.txt": "b.jpg",
    }
    data = read_dataset(folder({f"RBox_SSDD/voc_style/{name}": text for name, text in files.items()}) / level)
    assert [[sample.name for sample in found] for found in data.splits.values()] == [["a", "c"], [], ["b"]]
    assert data.notes[0].endswith("left out (1): d.")


def test_dior(folder):
    files = {"JPEGImages-trainval/1.jpg": None, "JPEGImages-trainval/2.jpg": None, "JPEGImages-test/3.jpg": None}
    for stem, split in enumerate(("train", "val", "test"), 1):
        files |= {f"Annotations/Oriented Bounding Boxes/{stem}.xml": DIOR, f"ImageSets/Main/{split}.txt": str(stem)}
    data = read_dataset(folder(files))
    (sample,) = data.split("test")
    assert (data.format, sample.name, sample.labels.tolist(), sample.polygons.tolist()) == ("dior-r", "3", [7], CORNERS)
    assert [sample.name for sample in data.split("trainval")] == ["1", "2"]
    with pytest.raises(UserError, match=r"3\.xml:1: unknown class 'Expressway-Service-yard'"):
        read_dataset(folder({"Annotations/Oriented Bounding Boxes/3.xml": DIOR.replace("area", "yard")}))


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (SSDD.replace("</object>", ""), "10: cannot read the XML"),
        (SSDD.replace(">51<", ">NaN<"), "7: 'NaN' is not a finite"),
        (SSDD.replace(">51<", "><"), "7: expected a number"),
        (SSDD.replace("<y4>39</y4>", ""), "5: <rotated_bndbox> has no <y4>"),
        (SSDD.replace("rotated_bndbox", "bndbox"), "3: <object> has no <rotated_bndbox>"),
        (SSDD.replace("ship", ""), "3: .*empty"),
        (SSDD.replace("200</width><height>100", "100</width><height>200"), "2: .*EXIF"),
        ("<html/>", "1: expected <annotation>"),
        ('<?xml version="1.0" encoding="GBK"?>' + SSDD, "1: .*UTF-8"),
        ('<!DOCTYPE a [\n<!ENTITY e "ship">]>' + SSDD.replace("ship", "&e;"), "2: XML entities"),
    ],
)
def test_bad_xml(folder, xml, message):
    with pytest.raises(UserError, match=rf"a\.xml:{message}"):
        read_dataset(folder({"JPEGImages/a.jpg": None, "Annotations/a.xml": xml}))


def test_missing_image(folder):
    root = folder({"JPEGImages/a.jpg": None, "Annotations/a.xml": SSDD, "Annotations/b.xml": SSDD})
    with pytest.raises(UserError, match=r"b\.xml: there is no image"):
        read_dataset(root)
    with pytest.raises(UserError, match=r"train\.txt:2: there is no image named 'b'"):
        read_dataset(folder({"ImageSets/Main/train.txt": "a\nb"}))
