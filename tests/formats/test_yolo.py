import numpy as np
import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset

UPRIGHT = "1 0.25 0.5 0.1 0.2\n"
FLAT = {"images/a.jpg": None, "labels/a.txt": UPRIGHT}


def files(*stems):
    images = {stem.format("images") + ".jpg": None for stem in stems}
    return images | {stem.format("labels") + ".txt": UPRIGHT for stem in stems}


def split_names(data):
    return [[sample.name for sample in found] for found in data.splits.values()]


def test_upright_and_oriented_lines(folder):
    data = read_dataset(folder(FLAT | {"labels/a.txt": UPRIGHT + "2.0 .1 .2 .3 .1 1.05 .5 .2 .6"}))
    (sample,) = data.split("all")
    expected = [[[40, 40], [60, 40], [60, 60], [40, 60]], [[20, 20], [60, 10], [210, 50], [40, 60]]]
    np.testing.assert_allclose(sample.polygons, expected)
    assert (data.classes, sample.labels.tolist()) == (("0", "1", "2"), [1, 2])


def test_unnamed_indices_count_through_the_given_classes(folder):
    root = folder(FLAT)
    for classes in (("port", "airport"), read_dataset(root).classes):
        data = read_dataset(root, classes)
        assert (data.classes, data.split("all")[0].labels.tolist()) == (classes, [1])
        assert ("does not name its classes" in data.notes[-1]) == ("port" in classes)
    with pytest.raises(UserError, match=r"a\.txt:1: unknown class '1'.*airport"):
        read_dataset(root, ["airport"])


@pytest.mark.parametrize(
    "names",
    [
        {"data.yaml": "nc: 2\nnames: [no, 油罐 a]"},
        {"mine.yml": "\ufeffnames:\r\n  1: 油罐 a\r\n  0: no\r\ntest:\r\n"},
        {"data.yaml": "# Format: YOLO\n# Total images: 1\nnames: [no, 油罐 a]"},
        {"obj.names": "no\n油罐 a", "hyp.yaml": "lr0: 0.01"},
        {"classes.txt": "no\n油罐 a\n\n"},
        {"labels/classes.txt": "no\r\n油罐 a"},
    ],
)
def test_named_classes_match_by_name(folder, names):
    root = folder(FLAT | names)
    assert read_dataset(root).classes == ("no", "油罐 a")
    assert read_dataset(root, ["油罐 A"]).split("all")[0].labels.tolist() == [0]


@pytest.mark.parametrize(
    "layout",
    [
        files("{}/train/a", "{}/val/b"),
        files("train/{}/a", "valid/{}/b"),
        files("{}/train2017/a", "{}/val2017/b"),
        files("{}/sar/Train_2012/a", "{}/sar/Val-2012/x/b"),
        files("{}/a", "{}/b") | {"train2017.txt": "a", "val2017.txt": "b"},
        files("{}/x/a", "{}/y/b") | {"train.txt": "/gone/images/x/a.jpg", "val.txt": "images\\y\\b.jpg"},
        files("fit/{}/a", "tune/{}/b") | {"data.yaml": "train: fit/images\nval: tune"},
        {"train/a.jpg": None, "train/a.txt": UPRIGHT, "val/b.jpg": None, "val/b.txt": UPRIGHT, "val/README.x.txt": "?"},
        files("train/{}/a", "valid/{}/b") | {"data.yaml": "train: ../train/images\nval: ../valid/images"},
        files("{}/fit/a", "{}/tune/b") | {"data.yaml": "path: /gone\ntrain: [images/fit]\nval: images\\tune"},
        files("fit/{}/a", "tune/{}/b") | {"data.yaml": "path: D:\\set\ntrain: fit\nval: D:\\set\\tune\\images"},
        {f"obj/{stem}.{end}": text for stem in "ab" for end, text in (("jpg", None), ("txt", UPRIGHT))}
        | {"data.yaml": "train: t.txt\nval: data/v.txt", "t.txt": "obj/a.jpg", "v.txt": "data/obj/b.jpg"},
        files("{}/a", "{}/b")
        | {"data.yaml": "train: t.txt\nval: v.txt", "t.txt": "./images/a.jpg", "v.txt": "data/images/b.jpg"},
    ],
)
def test_split_layouts(folder, layout):
    data = read_dataset(folder(layout))
    assert (split_names(data), data.default_test_split, data.notes) == ([["a"], ["b"], []], "val", [])
    assert all(len(sample.labels) == 1 for sample in data.split("all"))


def test_lists_tell_images_of_one_name_apart_by_their_folder(folder):
    root = folder(files("{}/x/a", "{}/y/a") | {"train.txt": "y/a", "val.txt": "images/x/a.jpg"})
    assert [sample.image.parent.name for sample in read_dataset(root).samples] == ["y", "x"]
    with pytest.raises(UserError, match=r"val\.txt:1: several images are named 'a'"):
        read_dataset(folder({"val.txt": "a"}))


def test_a_roboflow_export_may_lack_the_test_folder_that_it_names(folder):
    text = "train: ../train/images\nval: ../valid/images\ntest: ../test/images"
    data = read_dataset(folder(files("train/{}/a", "valid/{}/b") | {"data.yaml": text}))
    (note,) = data.notes
    assert split_names(data) == [["a"], ["b"], []] and "data.yaml:3: the dataset has no '../test/images'" in note


def test_paths_may_start_with_the_name_of_the_dataset(folder):
    text = "train: ships-1/train/images\nval: ships-1/valid/images"
    root = folder(files("ships-1/train/{}/a", "ships-1/valid/{}/b") | {"ships-1/data.yaml": text})
    assert split_names(read_dataset(root / "ships-1")) == [["a"], ["b"], []]


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("place", ["{root}/gone/images/{split}", "night/images/{split}", "../night/images/{split}"])
def test_a_missing_split_is_not_replaced_by_the_datasets_own(folder, split, place):
    root = folder(files("{}/train/a", "{}/val/b", "{}/test/c"))
    folder({"data.yaml": f"train: images/train\n{split}: {place.format(root=root, split=split)}"})
    with pytest.raises(UserError, match=rf"data\.yaml:2: .* is not at .*/images/{split}\. Mount its drive"):
        read_dataset(root)


@pytest.mark.parametrize("settings", [{}, {"data.yaml": "train: images/train"}])
@pytest.mark.parametrize("outside", ["{}/b", "{}/extra/b"])
def test_images_outside_the_split_folders_are_noted(folder, settings, outside):
    data = read_dataset(folder(files("{}/train/a", outside) | settings))
    assert split_names(data) == [["a"], [], []]
    assert "in no split" in data.notes[0]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"labels/a.txt": "0 50 50 20 20"}, r"a\.txt:1: .*pixels"),
        ({"labels/a.txt": "0 .5 .5 .2 .2 .9"}, r"a\.txt:1: expected `class"),
        ({"labels/a.txt": "1 2 5 2 5 4 1 4 3 0"}, r"a\.txt:1: .*labelTxt"),
        ({"labels/a.txt": "0 .5 .5 -.2 .2"}, r"a\.txt:1: .*negative"),
        ({"labels/a.txt": "0 .5 nan .2 .2"}, r"a\.txt:1: .*finite"),
        ({"labels/a.txt": "-1 .5 .5 .2 .2"}, r"a\.txt:1: unknown class -1"),
        ({"labels/a.txt": "99999 .5 .5 .2 .2"}, r"a\.txt:1: unknown class 99999"),
        ({"classes.txt": "ship"}, r"a\.txt:1: unknown class 1.*ship"),
        ({"data.yaml": "nc: 1\nnames: a: b"}, r"data\.yaml:2: cannot read the YAML"),
        ({"data.yaml": "names: {1: a, 2: b}"}, r"data\.yaml:1: `names`"),
        ({"data.yaml": "train: {a: b}"}, r"data\.yaml:1: `train`"),
        ({"data.yaml": "train: images\nval: ../images"}, r"data\.yaml:2: .* is not at "),
        ({"data.yaml": "- a"}, r"data\.yaml:1: expected settings"),
        ({"data.yaml": "train: t.txt", "t.txt": "images/a.jpg\nimages/b.jpg"}, r"t\.txt:2: .* is not at "),
        ({"data.yaml": "train: t.txt", "t.txt": "D:/gone/images/a.jpg"}, r"t\.txt:1: .* is not at .*write the path"),
        ({"data.yaml": "train: ../train/images\nval: ../valid/images"}, r"data\.yaml:1: .* is not at .* or "),
        ({"a.yaml": "names: [a]", "b.yaml": "names: [b]"}, r"(?s)more than one way.*a\.yaml.*b\.yaml"),
    ],
)
def test_bad_files(folder, extra, message):
    with pytest.raises(UserError, match=message):
        read_dataset(folder(FLAT | extra))


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ("datasets/set/data.yaml", "path: /gone\ntrain: images/train\nval: images/val"),
        ("datasets/set/other.yaml", ""),
        ("cfg/my.yaml", "path: ../datasets/set\ntrain: images/train\nval: images/val"),
        ("cfg/my.yaml", "path: {root}/datasets/set\ntrain: images/train"),
        ("cfg/my.yaml", "train: {root}/datasets/set/images/train\nval: ../datasets/set/images/val"),
        ("my.yaml", "path: set\ntrain: images/train\nval: images/val"),
    ],
)
def test_a_yaml_file_is_a_dataset(folder, settings, text):
    root = folder(files("datasets/set/{}/train/a", "datasets/set/{}/val/b"))
    data = read_dataset(folder({settings: text.format(root=root) + "\nnames: [x, y]"}) / settings)
    assert (split_names(data), data.classes, data.root) == ([["a"], ["b"], []], ("x", "y"), root / settings)
    assert [sample.labels.tolist() for sample in data.samples] == [[1], [1]]


def test_a_yaml_outside_its_dataset_says_that_its_path_is_gone(folder):
    root = folder({"cfg/my.yaml": "path: ../gone\ntrain: images/train"})
    with pytest.raises(UserError, match=r"my\.yaml:2: .*`path` names in my\.yaml, '\.\./gone', does not exist"):
        read_dataset(root / "cfg/my.yaml")


def test_a_copied_dataset_is_read_where_it_now_lies(folder):
    root = folder(files("old/{}/train/a", "new/{}/train/b"))
    folder({"new/data.yaml": f"path: {root}/old\ntrain: images/train"})
    assert (
        split_names(read_dataset(root / "new/data.yaml")) == split_names(read_dataset(root / "new")) == [["b"], [], []]
    )


@pytest.mark.parametrize("stems", [("{}/train/a", "{}/holdout/b"), ("train/{}/a", "holdout/{}/b")])
@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_a_folder_that_names_no_split_is_noted(folder, stems, given):
    (note,) = read_dataset(folder(files(*stems) | {"data.yaml": "names: [a, b]"}) / given).notes
    assert "holdout" in note and "in no split" in note


def test_images_that_a_yamls_lists_omit_are_noted(folder):
    lists = {"data.yaml": "train: t.txt\nval: v.txt", "t.txt": "images/x/a.jpg", "v.txt": "images/x/b.jpg"}
    (note,) = read_dataset(folder(files("{}/x/a", "{}/x/b", "{}/x/c") | lists) / "data.yaml").notes
    assert "x: images in this folder are in no split, and are left out (1)" in note


def test_images_that_a_descriptions_list_omits_are_noted(folder):
    text = "format: yolo\ntrain: {images: images, labels: labels, list: t}\n"
    text += "val: {images: images, labels: labels, list: v}"
    root = folder(files("{}/a", "{}/b", "{}/c") | {"set.yaml": text, "t": "a", "v": "b"})
    assert "in no split, and are left out (1)" in " ".join(read_dataset(root / "set.yaml").notes)


def test_a_list_pairs_labels_in_any_case_as_a_folder_does(folder):
    root = folder(files("{}/a", "{}/b") | {"data.yaml": "train: t.txt\nval: v.txt", "t.txt": "images/a.jpg"})
    (root / "v.txt").write_text("images/b.jpg")
    (root / "labels/a.txt").rename(root / "labels/A.txt")
    assert read_dataset(root).splits["train"][0].label_file == root / "labels/A.txt"
