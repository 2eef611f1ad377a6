"""No image that val or test names is trained on."""

import json
import re

import pytest

from msyolo.formats import read_dataset

LABEL = "0 .5 .5 .1 .1"
FIFTH = ["abcd", "", "e"]


def yolo(**folders):
    """One image for each letter, in the subfolder of `images` and `labels` that its keyword names."""
    stems = [f"{folder}/{letter}" for folder, letters in folders.items() for letter in letters]
    return {f"images/{stem}.jpg": None for stem in stems} | {f"labels/{stem}.txt": LABEL for stem in stems}


def background(**folders):
    return {name: text and "" for name, text in yolo(**folders).items()}


def outer(**folders):
    """As `train/images`, where `yolo` gives `images/train`."""
    return {re.sub(r"(\w+)/(\w+)/", r"\2/\1/", name): text for name, text in yolo(**folders).items()}


def lists(**splits):
    return yolo(x="abcde") | {f"{split}.txt": "\n".join(letters) for split, letters in splits.items()}


def data_yaml(**places):
    paths = {split: [f"images/{place}" for place in text.split(" ")] for split, text in places.items()}
    return {"data.yaml": json.dumps(paths)}


def coco(names):
    images = [{"id": name, "file_name": f"{name}.jpg"} for name in names]
    boxes = [{"image_id": name, "category_id": 1, "bbox": [1, 2, 30, 40]} for name in names]
    return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ship"}]})


def letters(data):
    return ["".join(sample.name for sample in found) for found in data.splits.values()]


@pytest.mark.parametrize(
    ("files", "expected", "note"),
    [
        (yolo(train2007="a", train2012="b", val2012="c", test2007="d"), ["ab", "c", "d"], ""),
        (yolo(train2017="a", trainval2012="b", val2017="c"), ["ab", "c", ""], ""),
        (yolo(train2017="a", val2017="b", test="c"), ["", "", "c"], "in no split.*train2017, val2017"),
        (lists(train2007="ab", train2012="cd", test2007="e"), FIFTH, ""),
        (lists(trainval2007="abcd", val2007="d", test2007="e"), ["abc", "d", "e"], "both train and val"),
        (lists(train="abc", test="de") | {"test.jpg": None}, ["abc", "", "de"], ""),
        (
            lists(train="abc", test="de") | {"Main/train2017.txt": "abcd", "Main/val2017.txt": "e"},
            ["abc", "", "de"],
            "",
        ),
        (outer(train="a", val="b", test="c") | {"data.yaml": "train: [train, test]\nval: val"}, ["ac", "b", ""], ""),
        (outer(train="a", val="b", test="c") | {"data.yaml": "train: [train, val]"}, ["ab", "", "c"], ""),
        (outer(train="a", test="b") | {"data.yaml": "train: train\nval: test"}, ["a", "b", "b"], "both val and test"),
        (
            outer(train2007="a", val2007="b", test2007="c") | {"data.yaml": "train: train2007\nval: val2007"},
            ["a", "b", ""],
            "",
        ),
        (background(bg="a") | yolo(x="bcde") | data_yaml(train="x bg", val="x"), FIFTH, "every fifth"),
        (background(bg="a") | yolo(x="bcde") | data_yaml(train="x", val="x bg"), FIFTH, "every fifth"),
        (
            background(bg="a") | yolo(x="b", y="c") | data_yaml(train="bg x", test="x y"),
            ["ab", "", "c"],
            "left out of it",
        ),
        (
            background(bg="a") | yolo(x="b", y="c") | data_yaml(train="x", val="x bg", test="y"),
            ["b", "", "c"],
            "no labels",
        ),
        (yolo(x="abcde") | data_yaml(train="x", val="x"), FIFTH, "val split names every training image.*every fifth"),
        (yolo(x="abcde") | data_yaml(train="x", val="x", test="x"), FIFTH, "every fifth"),
        (yolo(x="ab", y="c") | data_yaml(train="x", val="x", test="y"), ["ab", "", "c"], "left out of it"),
        (yolo(x="ab", y="c") | data_yaml(train="x", val=""), ["ab", "c", ""], "left out of it"),
        (
            yolo(x="ab", y="c") | data_yaml(train="", val="y"),
            ["ab", "c", ""],
            "c.jpg: this image is in both train and val",
        ),
        (lists(train="edcba", val="abcde"), FIFTH, "every fifth"),
        (lists(train="abcde", val="d", test="e"), ["abc", "d", "e"], "are not trained on"),
        (lists(trainval="abcde", test="e"), FIFTH, "both train and test"),
        (lists(train="abc", val="de", test="e"), ["abc", "de", "e"], "both val and test"),
    ],
)
def test_splits_and_what_is_said_of_them(folder, files, expected, note):
    data = read_dataset(folder(files))
    assert letters(data) == expected
    assert re.search(note or "^$", " ".join(data.notes))


@pytest.mark.parametrize(
    "files",
    [
        yolo(train2017="abcde"),
        yolo(harbour="a", test_site="bc", train_station="d", valley="e"),
        yolo(test_set="a", train_extra="b", train_val="cde"),
        yolo(test_range="ab", val_gardena="cde"),
        yolo(train_0001="abc", val_0001="de"),
        yolo(extra="a", train2017="bc", val2017="de"),
        yolo(train2017="ab", trainval2012="cde"),
        yolo(test2017="ab", val2017="cde"),
        background(test2017="a") | yolo(train2017="bcde"),
        lists(train1="ab", train2="c", test1="de"),
        lists(train2017="ab", val2017="c"),
        lists(train2017="abc", val2017="dez"),
    ],
)
def test_names_that_give_no_sound_split_change_nothing(folder, files):
    data = read_dataset(folder(files))
    (note,) = data.notes
    assert letters(data) == FIFTH and "every fifth" in note


def test_a_dated_trainval_that_may_hold_copies_of_val_gives_no_split(folder):
    data = read_dataset(folder(yolo(trainval2007="abcd", val2007="d")))
    assert [len(found) for found in data.splits.values()] == [4, 0, 1]


def test_an_unlabelled_test_split_does_not_hide_the_images_held_out(folder):
    data = read_dataset(folder(yolo(x="abcde") | {"images/y/f.jpg": None} | data_yaml(train="x", val="x", test="y")))
    assert (letters(data), data.default_test_split) == (["abcd", "e", ""], "val")
    assert [sample.name for sample in data.images("test")] == ["f"]


@pytest.mark.parametrize(
    "extra", ["labels/train2017/a.txt", "annotations/a.xml", "annotations/class_names.txt", "train2017/a.xml"]
)
def test_other_labels_do_not_make_cocos_own_layout_ambiguous(folder, extra):
    files = {"train2017/a.jpg": None, "val2017/b.jpg": None, extra: ""}
    files |= {"annotations/instances_train2017.json": coco("a"), "annotations/instances_val2017.json": coco("b")}
    data = read_dataset(folder(files))
    assert (data.format, letters(data)) == ("coco", ["a", "b", ""])


def test_images_that_only_trainval_names_are_noted(folder):
    data = read_dataset(folder(lists(train="ab", trainval="abcd", test="e")))
    assert letters(data) == ["ab", "", "e"] and "in neither train nor val, are left out (2)" in data.notes[0]


def test_a_val_folder_that_links_to_train(folder):
    root = folder(yolo(train="abcde"))
    for side in ("images", "labels"):
        (root / side / "val").symlink_to("train")
    assert letters(read_dataset(root)) == FIFTH


def test_two_coco_files_that_name_one_image(folder):
    files = {"images/a.jpg": None, "images/b.jpg": None, "train.json": coco("ab"), "val.json": coco("b")}
    assert letters(read_dataset(folder(files))) == ["a", "b", ""]


def test_label_files_that_are_named_like_splits_are_not_lists(folder):
    root = folder({"train_2001.jpg": None, "train_2001.txt": LABEL, "test_2001.jpg": None, "test_2001.txt": LABEL})
    assert [len(sample.labels) for sample in read_dataset(root).split("train")] == [1, 1]
