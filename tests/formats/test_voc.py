import cv2
import numpy as np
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
VOC = """<annotation><size><width>0</width><height>0</height></size>
<object><part><name>mast</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>
<name>oil tank</name><bndbox><xmax>{2}</xmax><ymax>{3}</ymax><xmin>{0}</xmin><ymin>{1}</ymin></bndbox>{4}</object>
</annotation>"""
ROLABELIMG = """<annotation verified="no"><object><type>robndbox</type><name>ship</name><difficult>0</difficult>
<robndbox><cx>10</cx><cy>20</cy><w>10</w><h>5</h><angle>{}</angle></robndbox></object>
<object><type>bndbox</type><name>car</name>
<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>"""
HRSC = """<HRSC_Image><Img_SizeWidth>200</Img_SizeWidth><Img_SizeHeight>100</Img_SizeHeight><HRSC_Objects>
<HRSC_Object><Class_ID>100000013</Class_ID><difficult>{}</difficult>
<mbox_cx>{}</mbox_cx><mbox_cy>{}</mbox_cy><mbox_w>{}</mbox_w><mbox_h>{}</mbox_h><mbox_ang>{}</mbox_ang>
</HRSC_Object></HRSC_Objects></HRSC_Image>"""
TURNED = [[7.5, 15], [15.5, 21], [12.5, 25], [4.5, 19]]  # 10 x 5 around (10, 20), with cosine 0.8 and sine 0.6
CORNERS = [[[10, 20], [50, 21], [51, 40], [11, 39]]]


@pytest.mark.parametrize(
    "xml",
    [
        SSDD,
        SSDD.replace("\n", "\r"),
        SSDD.replace("ship", "sh<!-- a -->ip"),
        "\ufeff" + SSDD.replace("\n", "\r\n"),
        SSDD.encode("utf-16"),
        SSDD.replace(">ship<", ">\n ship\n<"),
    ],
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
    assert data.notes[0].endswith("so it is left out.") and "d.jpg: no list" in data.notes[0]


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
        (SSDD.replace("rotated_bndbox", "bndbox"), "5: <bndbox> has no <xmin>"),
        (SSDD.replace("ship", ""), "3: .*empty"),
        (SSDD.replace("200</width><height>100", "100</width><height>200"), "2: .*EXIF"),
        (SSDD.replace("rotated_bndbox", "box"), "5: <box> is not a geometry"),
        (SSDD.replace("\n", "").replace("ship", ""), "1: .*empty"),
        (SSDD.replace("\n", "\r\n").replace(">1</diff", ">7</diff"), "3: the difficulty"),
        (SSDD.replace("<size>", "<!-- <object> --><size>").replace(">1</diff", ">7</diff"), "3: the difficulty"),
        (ROLABELIMG.format(30), "2: .*looks like degrees"),
        (VOC.format(0.1, 0.2, 0.3, 0.4, ""), "2: .*normalised"),
        ("<html/>", "1: expected <annotation>"),
        ('<?xml version="1.0" encoding="runes"?>' + SSDD, "1: .*runes.*UTF-8"),
        (SSDD.replace("ship", "船").encode("gbk"), "4: .*UTF-8"),
        ('<!DOCTYPE a SYSTEM "a.dtd">' + SSDD.replace("ship", "s&e;"), "1: XML entities"),
        ("<annotation>" + "<a>" * 5000, "1: .*depth"),
        (('<!DOCTYPE a [<!ENTITY e "s">]>' + SSDD).encode("utf-16"), "1: XML entities"),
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


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("JPEGImages/a.jpg", "Annotations/a.xml"),
        ("VOCdevkit/VOC2007/JPEGImages/a.jpg", "VOCdevkit/VOC2007/Annotations/a.xml"),
        ("a.jpg", "a.xml"),
        ("images/a.jpg", "images/a.XML"),
        ("train/a.jpg", "train/a.xml"),
        ("train/images/a.jpg", "train/labels/a.xml"),
        ("images/val/a.jpg", "annotations/val/a.xml"),
    ],
)
def test_pascal_voc(folder, image, label):
    data = read_dataset(folder({image: None, label: VOC.format(10, 20.5, 50, 40, "<difficult>True</difficult>")}))
    (sample,) = data.split("all")
    assert (data.format, data.classes, sample.difficult.tolist()) == ("voc", ("oil tank",), [True])
    assert sample.polygons.tolist() == [[[10, 20.5], [50, 20.5], [50, 40], [10, 40]]]


def test_cvat_rotation(folder):
    turn = "<attributes><attribute><name>rotation</name><value>36.87</value></attribute></attributes>"
    (sample,) = read_dataset(folder({"a.jpg": None, "a.xml": VOC.format(5, 17.5, 15, 22.5, turn)})).samples
    np.testing.assert_allclose(sample.polygons, [TURNED], atol=0.01)


def test_rolabelimg_mixes_turned_and_upright_boxes(folder):
    data = read_dataset(folder({"a.jpg": None, "a.xml": ROLABELIMG.format(0.6435)}))
    (sample,) = data.samples
    assert (data.format, data.classes, sample.labels.tolist()) == ("rolabelimg", ("car", "ship"), [1, 0])
    np.testing.assert_allclose(sample.polygons, [TURNED, [[1, 2], [30, 2], [30, 40], [1, 40]]], atol=0.01)


def test_hrsc_boxes_are_those_of_opencv(folder):
    boxes = np.random.default_rng(0).uniform((0, 0, 5, 5, -1.57), (200, 100, 90, 90, 1.57), (4, 5))
    files = {f"AllImages/{i}.bmp": None for i in range(4)}
    data = read_dataset(
        folder(files | {f"Annotations/{i}.xml": HRSC.format(i % 2, *box) for i, box in enumerate(boxes)})
    )
    assert (data.format, data.classes) == ("hrsc2016", ("ship",))
    assert [sample.difficult.item() for sample in data.samples] == [False, True, False, True]
    for sample, (x, y, w, h, angle) in zip(data.samples, boxes, strict=True):
        expected = cv2.boxPoints(((x, y), (w, h), np.degrees(angle)))
        np.testing.assert_allclose(sorted(sample.polygons[0].tolist()), sorted(expected.tolist()), atol=0.01)


@pytest.mark.parametrize(("full", "level"), [(True, ""), (True, "HRSC2016/FullDataSet"), (False, "HRSC2016")])
def test_official_hrsc_download(folder, full, level):
    files = {"ImageSets/train.txt": "1", "ImageSets/val.txt": "2", "ImageSets/test.txt": "3"}
    for place, stems in {"Train": "12", "Test": "3", "FullDataSet": "1234" * full}.items():
        files |= {f"{place}/AllImages/{stem}.bmp": None for stem in stems}
        files |= {f"{place}/Annotations/{stem}.xml": HRSC.format(0, 10, 20, 10, 5, 0) for stem in stems}
    data = read_dataset(folder({f"HRSC2016/{name}": text for name, text in files.items()}) / level)
    assert [[sample.name for sample in found] for found in data.splits.values()] == [["1"], ["2"], ["3"]]


def test_dior_prefers_its_oriented_boxes(folder):
    upright = VOC.format(1, 2, 30, 40, "").replace("oil tank", "dam")
    files = {"Annotations/Oriented Bounding Boxes/1.xml": DIOR, "Annotations/Horizontal Bounding Boxes/1.xml": upright}
    root = folder(files | {"JPEGImages-trainval/1.jpg": None})
    assert read_dataset(root).samples[0].polygons.tolist() == CORNERS
    data = read_dataset(root / "Annotations/Horizontal Bounding Boxes")
    assert (data.format, data.samples[0].labels.tolist()) == ("dior", [6])


def test_labels_for_a_resized_image_are_refused_unless_the_yaml_says_that_they_fit(folder):
    root = folder({"a.jpg": None, "a.xml": SSDD.replace(">200<", ">400<")})
    with pytest.raises(UserError, match=r"a\.xml:2: these labels are for a 400 x 100 image, but a\.jpg is 200 x 100"):
        read_dataset(root)
    folder({"dataset.yaml": "format: voc\nsizes: ignore\nall: {images: ., labels: .}"})
    assert read_dataset(root).samples[0].polygons.tolist() == CORNERS


@pytest.mark.parametrize("encoding", ["GBK", "GB2312", "utf8", "Big5"])
def test_the_declared_encoding_is_honoured(folder, encoding):
    xml = f'<?xml version="1.0" encoding="{encoding}"?>' + SSDD.replace("ship", "小艇")
    assert read_dataset(folder({"a.jpg": None, "a.xml": xml.encode(encoding)})).classes == ("小艇",)
