import pickle
import random
from itertools import permutations

import numpy as np
import pytest
from shapely import MultiPoint

from msyolo.errors import UserError
from msyolo.formats import read_dataset

BOX = "10 20 50 20 50 40 10 40"
SHIP = f"{BOX} ship 0\n"


def names(samples):
    return [sample.name for sample in samples]


def test_wrong_paths(folder):
    root = folder({"pictures/a.jpg": None})
    for path, message in [
        (root / "gone", "gone does not exist"),
        (root / "pictures/a.jpg", "is a file"),
        (root, r"(?s)holds pictures\..*labelTxt"),
        (root / "gone.json", "file .*gone.json does not exist"),
    ]:
        with pytest.raises(UserError, match=message):
            read_dataset(path)


def test_any_image_name_and_no_macos_twins(folder):
    stems = {"a": "jpg", "b": "PNG", "c.v1 (2)": "tiff", "港口": "bmp"}
    files = {f"Images/{stem}.{end}": None for stem, end in stems.items()}
    files |= {f"labeltxt/{stem}.TXT": SHIP for stem in stems}
    files |= {"Images/._a.jpg": b"\0\5\26\7", "labeltxt/._a.txt": b"\0\5\xff", "Images/Thumbs.db": b"\xd0"}
    samples = read_dataset(folder(files)).split("all")
    assert [(s.name, s.width, s.height, len(s.labels)) for s in samples] == [(stem, 200, 100, 1) for stem in stems]


def test_every_fifth_is_held_out_and_background_stays(folder):
    files = {f"images/{i:02}.jpg": None for i in range(1, 12)} | {"labelTxt/01.txt": SHIP, "labelTxt/02.txt": ""}
    data = read_dataset(folder(files))
    assert names(data.split(data.default_test_split)) == ["05", "10"]
    assert len(data.split("train")) == 9
    assert "every fifth" in data.notes[0]
    assert "background (9)" in data.notes[1]
    empty = data.split("train")[1]
    assert [(array.shape, array.dtype) for array in (empty.polygons, empty.labels, empty.difficult)] == [
        ((0, 4, 2), np.float32),
        ((0,), np.int64),
        ((0,), np.bool_),
    ]
    with pytest.raises(UserError, match="no split 'dev'"):
        data.split("dev")


def test_repeated_stems_get_distinct_names(folder):
    stems = ["train/{}/a", "train/{}/x/a", "train/{}/b", "val/{}/a", "val/{}/val_a"]
    files = {stem.format("images") + ".jpg": None for stem in stems}
    files |= {stem.format("labelTxt") + ".txt": SHIP for stem in stems}
    assert names(read_dataset(folder(files)).split("trainval")) == ["train_a", "b", "train_a_2", "val_a_2", "val_a"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labelTxt/b.txt": SHIP}, r"b\.txt: there is no image named 'b'"),
        ({"images/a.png": None}, r"a\.jpg and a\.png differ only"),
        ({"images/b.jpg": "not found"}, r"b\.jpg: cannot read the image"),
        ({"images/b.jpg": None, "labelTxt/b.txt/c": ""}, r"b\.txt: Is a directory"),
        ({"labelTxt/a.txt": ""}, "no labelled object"),
        ({"labelTxt/a.txt": SHIP.encode("utf-16")}, r"a\.txt:1: .*UTF-8"),
        ({"labelTxt/a.txt": f"{SHIP}{BOX} 船 0".encode("gbk")}, r"a\.txt:2: .*UTF-8"),
    ],
)
def test_bad_files(folder, files, message):
    with pytest.raises(UserError, match=message):
        read_dataset(folder({"images/a.jpg": None, "labelTxt/a.txt": SHIP} | files))


def test_oversized_label_file(folder, monkeypatch):
    monkeypatch.setattr("msyolo.formats.text.MAX_FILE_BYTES", 100)
    with pytest.raises(UserError, match=r"a\.txt: .*too large"):
        read_dataset(folder({"images/a.jpg": None, "labelTxt/a.txt": SHIP * 9}))


@pytest.mark.parametrize(
    ("classes", "expected", "indices"),
    [(None, ("Car", "ship"), [1, 1, 0]), (["SHIP", "dam", "car"], ("SHIP", "dam", "car"), [0, 0, 2])],
)
def test_classes_match_in_any_case(folder, classes, expected, indices):
    data = read_dataset(folder({"images/a.jpg": None, "labelTxt/a.txt": f"{BOX} Ship\n{SHIP}{BOX} Car"}), classes)
    assert (data.classes, data.split("all")[0].labels.tolist()) == (expected, indices)


def test_class_names_are_tidied_and_match_in_any_form(folder):
    root = folder({"images/a.jpg": None, "labels/a.txt": "1 .5 .5 .1 .1", "classes.txt": "oil\xa0 tank\nque\u0301"})
    assert read_dataset(root).classes == ("oil tank", "qu\xe9")
    assert read_dataset(root, ["QU\xc9"]).samples[0].labels.tolist() == [0]
    assert read_dataset(folder({"labels/a.txt": "0 .5 .5 .1 .1"}), ["dam", "oil-tank"]).samples[0].labels.tolist() == [
        1
    ]


def test_a_jpeg_named_png(folder):
    root = folder({"images/a.jpg": None, "labelTxt/a.txt": SHIP})
    (root / "images/a.jpg").rename(root / "images/a.png")
    assert [(sample.width, sample.height) for sample in read_dataset(root).samples] == [(200, 100)]


def test_given_classes(folder):
    root = folder({"images/a.jpg": None, "labelTxt/a.txt": f"\n{SHIP}"})
    assert read_dataset(root, "ship").classes == ("ship",)
    with pytest.raises(UserError, match=r"a\.txt:2: unknown class 'ship'.*plane, car") as caught:
        read_dataset(root, ["plane", "car"])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(UserError, match="twice"):
        read_dataset(root, ["ship", "Ship"])
    with pytest.raises(UserError, match="must be text"):
        read_dataset(root, [0, 1])


def test_corners_keep_their_order_and_may_leave_the_image(folder):
    orders = list(permutations([(-9, 20), (250, 20), (250, 140), (-9, 140)]))
    text = "".join(" ".join(f"{x} {y}" for x, y in order) + " ship\n" for order in orders)
    (sample,) = read_dataset(folder({"images/a.jpg": None, "labelTxt/a.txt": text})).split("all")
    np.testing.assert_array_equal(sample.polygons, orders)


def test_exactly_the_boxes_without_area_are_left_out_and_reported(folder):
    boxes = np.random.default_rng(0).integers(5, 8, (400, 4, 2))
    has_area = np.array([MultiPoint(box).convex_hull.area > 0 for box in boxes])
    text = "".join(" ".join(map(str, box.ravel())) + " ship\n" for box in boxes)
    data = read_dataset(folder({"images/a.jpg": None, "labelTxt/a.txt": text}))
    np.testing.assert_array_equal(data.split("all")[0].polygons, boxes[has_area])
    assert f"({(~has_area).sum()})" in data.notes[1]
    assert f"a.txt:{has_area.argmin() + 1}," in data.notes[1]


@pytest.mark.parametrize(
    "files",
    [
        {"labelTxt/a.txt": f"gsd:1\n{SHIP}", "images/a.jpg": None},
        {"labels/a.txt": "0 0.5 0.5 0.2 0.2\n", "images/a.jpg": None},
        {"ground truth/a.txt": "(1,2),(30,40),1\n", "positive image set/a.jpg": None},
        {"data.yaml": "train: [images]\nnames: {0: a}\n", "labels/a.txt": "0 .5 .5 .2 .2", "images/a.jpg": None},
    ],
)
def test_damaged_text_gives_finite_boxes_or_a_user_error(folder, files):
    root = folder(files)
    name, text = next(iter(files.items()))
    rng = random.Random(0)
    refused = 0
    for _ in range(150):
        at = rng.randrange(len(text))
        noise = rng.choice([*"\0\n -.,:[{&*!9e", "nan", "1e99", "9" * 300])
        folder({name: text[:at] + noise + text[at + rng.randrange(3) :]})
        try:
            assert np.isfinite(read_dataset(root).split("all")[0].polygons).all()
        except UserError:
            refused += 1
    assert 0 < refused < 150


def test_tiles_of_one_scene_are_held_out_together(folder):
    stems = [f"P{scene}__1024__{x}___0" for scene in range(6) for x in (0, 824)]
    files = {f"images/{stem}.png": None for stem in stems} | {f"labelTxt/{stem}.txt": SHIP for stem in stems}
    data = read_dataset(folder(files))
    assert (names(data.split("test")), names(data.split("train"))) == (stems[8:10], stems[:8] + stems[10:])
    assert "every fifth tiled scene" in data.notes[0]
