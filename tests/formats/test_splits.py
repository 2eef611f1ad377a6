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


def lists(**splits):
    return yolo(x="abcde") | {f"{split}.txt": "\n".join(letters) for split, letters in splits.items()}


def card(**places):
    return {"data.yaml": "".join(f"{split}: images/{place}\n" for split, place in places.items())}


def letters(data):
    return ["".join(sample.name for sample in found) for found in data.splits.values()]


@pytest.mark.parametrize(
    ("files", "expected", "note"),
    [
        (yolo(train2007="a", train2012="b", val2012="c", test2007="d"), ["ab", "c", "d"], ""),
        (yolo(train2017="a", val2017="b", extra="c"), ["a", "b", ""], "extra: the images directly in this folder"),
        (yolo(train2017="abcde"), FIFTH, "every fifth"),
        (yolo(airport="abc", train_station="de"), FIFTH, "every fifth"),
        (yolo(x="abcde") | card(train="x", val="x"), FIFTH, "val split names every training image.*every fifth"),
        (yolo(x="abcde") | card(train="x", val="x", test="x"), FIFTH, "every fifth"),
        (yolo(x="abcde") | {"images/y/f.jpg": None} | card(train="x", val="x", test="y"), FIFTH, "every fifth"),
        (yolo(x="ab", y="c") | card(train="x", val="x", test="y"), ["ab", "", "c"], "left out of it"),
        (yolo(x="ab", y="c") | card(train="x", val=""), ["ab", "c", ""], "left out of it"),
        (yolo(x="ab", y="c") | card(train="", val="y"), ["ab", "c", ""], "c.jpg: this image is in both train and val"),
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


def test_a_val_folder_that_links_to_train(folder):
    root = folder(yolo(train="abcde"))
    for side in ("images", "labels"):
        (root / side / "val").symlink_to("train")
    assert letters(read_dataset(root)) == FIFTH


def test_two_coco_files_that_name_one_image(folder):
    def coco(names):
        images = [{"id": name, "file_name": f"{name}.jpg"} for name in names]
        boxes = [{"image_id": name, "category_id": 1, "bbox": [1, 2, 30, 40]} for name in names]
        return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ship"}]})

    files = {"images/a.jpg": None, "images/b.jpg": None, "train.json": coco("ab"), "val.json": coco("b")}
    assert letters(read_dataset(folder(files))) == ["a", "b", ""]


def test_label_files_that_are_named_like_splits_are_not_lists(folder):
    root = folder({"train_1.jpg": None, "train_1.txt": LABEL, "test_1.jpg": None, "test_1.txt": LABEL})
    assert [len(sample.labels) for sample in read_dataset(root).split("train")] == [1, 1]
