import json

import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset

DOTA = "10 20 50 20 50 40 10 40 ship 0\n"
YOLO = "0 .5 .5 .1 .1"
VOC = """<annotation><object><name>car</name>
<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>"""
COCO = json.dumps(
    {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "dam"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40]}],
    }
)


def splits(files):
    return {name.format(split): content for split in ("train", "val") for name, content in files.items()}


@pytest.mark.parametrize(
    ("files", "formats", "images"),
    [
        (
            {"images/a.jpg": None, "labelTxt/a.txt": DOTA, "labels/a.txt": YOLO, "xml/a.xml": VOC, "set.json": COCO},
            ["coco", "dota", "voc", "yolo"],
            1,
        ),
        ({"a.jpg": None, "a.txt": YOLO, "a.xml": VOC}, ["voc", "yolo"], 1),
        (splits({"{}/images/a.jpg": None, "{}/labelTxt/a.txt": DOTA, "{}/labels/a.txt": YOLO}), ["dota", "yolo"], 2),
        (
            splits({"images/{}/a.jpg": None, "labels/{}/a.txt": YOLO, "annotations/instances_{}.json": COCO}),
            ["coco", "yolo"],
            2,
        ),
        (splits({"{}/images/a.jpg": None, "{}/images/a.xml": VOC, "{}/annfiles/a.txt": DOTA}), ["dota", "voc"], 2),
        (splits({"{}/a.jpg": None, "hbb_{}.json": COCO, "obb_{}.json": COCO}), ["coco", "coco"], 2),
    ],
)
def test_each_path_that_an_ambiguous_folder_offers_gives_that_dataset(folder, files, formats, images):
    root = folder(files)
    with pytest.raises(UserError, match="more than one way") as caught:
        read_dataset(root)
    offers = [line.strip().split(": ", 1) for line in str(caught.value).splitlines()[1:]]
    assert sorted(name for name, _ in offers) == formats
    for name, path in offers:
        data = read_dataset(path)
        assert (data.format, str(data.root), data.folder, len(data.samples)) == (name, path, root, images)


def test_plain_names_go_before_variants_which_can_still_be_chosen(folder):
    root = folder({"images/a.jpg": None, "labelTxt/a.txt": DOTA, "labelTxt-v1.5/a.txt": DOTA * 2})
    data = read_dataset(root)
    assert len(data.samples[0].labels) == 1 and str(root / "labelTxt-v1.5") in data.notes[0]
    assert len(read_dataset(root / "labelTxt-v1.5").samples[0].labels) == 2


def test_the_root_gives_the_same_dataset_from_any_folder_and_through_links(folder, monkeypatch):
    root = folder({"set/images/a.jpg": None, "set/labels/a.txt": YOLO, "far/away/a.txt": DOTA})
    (root / "set/labelTxt").symlink_to(root / "far/away")
    monkeypatch.chdir(root / "far")
    data = read_dataset("../set/labelTxt/")
    monkeypatch.chdir("/")
    again = read_dataset(str(data.root))
    assert (again.root, again.format, again.name) == (root / "set/labelTxt", "dota", "set")


def test_a_folder_of_datasets_names_them(folder):
    root = folder({f"{name}/{file}": text for name in "ab" for file, text in [("1.jpg", None), ("1.xml", VOC)]})
    with pytest.raises(UserError, match=rf"inside it:\n  voc: {root / 'a'}\n  voc: {root / 'b'}"):
        read_dataset(root)


def test_a_dataset_may_be_named_like_a_label_folder(folder):
    root = folder({"images/x.jpg": None, "labels_2024/images/a.jpg": None, "labels_2024/labels/a.txt": YOLO})
    assert [sample.name for sample in read_dataset(root / "labels_2024").samples] == ["a"]


def test_stems_pair_in_any_case_and_form_of_accent(folder):
    root = folder(
        {"images/DSC1.JPG": None, "labelTxt/dsc1.txt": DOTA, "images/e\u0301.jpg": None, "labelTxt/\xe9.txt": DOTA}
    )
    assert [len(sample.labels) for sample in read_dataset(root).samples] == [1, 1]


def test_pictures_in_a_subfolder_without_labels_are_not_taken_for_background(folder):
    data = read_dataset(
        folder({"a.jpg": None, "a.xml": VOC, "results/a.jpg": None, "more/b.jpg": None, "more/b.xml": VOC})
    )
    assert [sample.name for sample in data.samples] == ["a", "b"]
    assert "results: this folder of images has no folder of labels" in data.notes[-1]


def test_a_second_yaml_can_be_chosen_beside_a_second_label_folder(folder):
    files = {"images/a.jpg": None, "labels/a.txt": YOLO, "labels_old/a.txt": f"{YOLO}\n{YOLO}"}
    root = folder(files | {"data.yaml": "names: [ship]", "other.yaml": "names: [boat]"})
    for given, name, count in [("", "ship", 1), ("other.yaml", "boat", 1), ("labels_old", "ship", 2)]:
        data = read_dataset(root / given)
        assert (data.classes, len(data.samples[0].labels)) == ((name,), count)
