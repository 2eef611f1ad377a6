"""No image that val or test names is trained on."""

import json
import re

import pytest

from msyolo.errors import UserError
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


def named(**places):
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
        (lists(train="abc", test="de") | {"test.jpg": None}, ["abc", "", "de"], "in no split"),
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
            "test2007/images: .* in no split",
        ),
        (yolo(x="abcde") | named(train="x", val="x"), FIFTH, "val split is the train split again.*every fifth"),
        (yolo(x="abcde") | named(train="x", val="x", test="x"), FIFTH, "every fifth"),
        (yolo(x="ab", y="c") | named(train="x", val="x", test="y"), ["ab", "", "c"], "so it is ignored"),
        (
            yolo(x="ab", y="c") | named(train="", val="y"),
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
    assert data.held_out == ("test" if note.endswith("every fifth") else None)
    assert re.search(note or "^$", " ".join(data.notes))


@pytest.mark.parametrize(
    "files",
    [
        yolo(train2017="abcde"),
        yolo(harbour="a", test_site="bc", train_station="d", valley="e"),
        yolo(test_set="a", train_extra="b", train_val="cde"),
        yolo(test_range="ab", val_gardena="cde"),
        yolo(train_0001="abc", val_0001="de"),
        yolo(train2017="ab", trainval2012="cde"),
        yolo(test2017="ab", val2017="cde"),
        lists(train1="ab", train2="c", test1="de"),
    ],
)
def test_names_that_give_no_sound_split_change_nothing(folder, files):
    data = read_dataset(folder(files))
    (note,) = data.notes
    assert letters(data) == FIFTH and "every fifth" in note and data.held_out == "test"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            yolo(extra="a", train2017="bc", val2017="de"),
            r"val2017 look like splits, but .*a\.jpg is in none",
        ),
        (lists(train2017="ab", val2017="c"), r"d\.jpg is in none of them\. Rename them"),
        (lists(train2017="abc", val2017="dez"), r"val2017\.txt:3: there is no image named 'z'"),
        (background(test2017="a") | yolo(train2017="bcde"), "none to score"),
        (yolo(trainval2007="abcd", val2007="d"), "named d, which may be a copy"),
        (background(bg="a") | yolo(x="bcde") | named(train="x bg", val="x"), "Take them out of val"),
        (background(bg="a") | yolo(x="bcde") | named(train="x", val="x bg"), "Take them out of val"),
        (background(bg="a") | yolo(x="b", y="c") | named(train="bg x", test="x y"), "Take them out of test"),
        (yolo(x="ab", y="c") | named(train="x", val=""), r"a\.jpg: val names this and every other"),
    ],
)
def test_splits_that_cannot_be_used_as_named_are_refused(folder, files, message):
    with pytest.raises(UserError, match=message):
        read_dataset(folder(files))


def test_an_unlabelled_test_split_does_not_hide_the_images_held_out(folder):
    data = read_dataset(folder(yolo(x="abcde") | {"images/y/f.jpg": None} | named(train="x", val="x", test="y")))
    assert (letters(data), data.default_test_split, data.held_out) == (["abcd", "e", ""], "val", "val")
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
