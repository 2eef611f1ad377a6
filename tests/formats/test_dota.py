import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset

BOX = "10 20 50.5 20 50.5 40 10 40"
SHIP = f"{BOX} ship 0\n"


@pytest.mark.parametrize(
    "text",
    [
        SHIP,
        f"imagesource:GoogleEarth\ngsd:null\n{SHIP}",
        f"\ufeffimagesource:GF\r\n\r\n{BOX} ship 0 \r\n\r\n",
        "\ufeff" + SHIP.replace(" ", "\t"),
        f"  {BOX}   ship",
    ],
)
def test_saved_forms(folder, text):
    (sample,) = read_dataset(folder({"images/a.png": None, "labelTxt/a.txt": text})).split("all")
    assert sample.polygons.tolist() == [[[10, 20], [50.5, 20], [50.5, 40], [10, 40]]]
    assert sample.difficult.tolist() == [False]


def test_difficulty(folder):
    text = "".join(f"{BOX} ship {flag}\n" for flag in range(3))
    (sample,) = read_dataset(folder({"images/a.png": None, "annfiles/a.txt": text})).split("all")
    assert sample.difficult.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (BOX, "expected `x1"),
        (f"{BOX} ship 0.93", "difficulty"),
        (f"{BOX} ship 0 0.93", "expected `x1"),
        (f"3 {BOX}", "expected `x1"),
        (f"3 {BOX} 0", "expected `x1"),
        (SHIP.replace("10", "nan"), "not a finite number"),
        (SHIP.replace("10", "1e39"), "not a finite number"),
        (SHIP.replace(".", ","), "found '50,5'"),
        ("3 0.5 0.5 0.1 0.1", "normalised"),
        ("3 0.1 0.1 0.3 0.1 0.3 0.2 0.1 0.2", "normalised"),
        ("0.1 0.1 0.3 0.1 0.3 0.2 0.1 0.2 ship 0", "normalised"),
    ],
)
def test_bad_lines(folder, line, message):
    with pytest.raises(UserError, match=rf"a\.txt:2: .*{message}"):
        read_dataset(folder({"images/a.png": None, "labelTxt/a.txt": SHIP + line}))


@pytest.mark.parametrize("test_labels", [{}, {"test/annfiles/c.txt": ""}])
def test_an_unlabelled_test_folder_is_no_test_split(folder, test_labels):
    files = {"train/images/a.png": None, "val/images/b.png": None, "test/images/c.png": None}
    data = read_dataset(folder(files | {"train/annfiles/a.txt": SHIP, "val/annfiles/b.txt": SHIP} | test_labels))
    assert data.default_test_split == "val"
    assert [sample.name for sample in data.split("all")] == ["a", "b"]
    assert [(sample.name, sample.width) for sample in data.unlabelled["test"]] == [("c", 200)]
    assert data.notes == ["The test split has no labels, so its images (1) are not trained on or scored."]


def test_trainval_trains_without_the_images_of_val(folder):
    stems = ["trainval/{}/a", "trainval/{}/b", "val/{}/b", "test/{}/c"]
    files = {stem.format("images") + ".png": None for stem in stems}
    data = read_dataset(folder(files | {stem.format("labelTxt") + ".txt": SHIP for stem in stems}))
    assert [[sample.name for sample in found] for found in data.splits.values()] == [["a"], ["b"], ["c"]]
    assert data.default_test_split == "test"


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("images/a.png", "labels/a.txt"),
        ("a.png", "a.txt"),
        ("train/images/a.png", "train/labelTxt-v1.0/labelTxt/a.txt"),
        ("train/images/a.png", "train/labelTxt-v1.5/a.txt"),
    ],
)
def test_other_places_for_the_labels(folder, image, label):
    data = read_dataset(folder({image: None, label: SHIP}))
    assert (data.format, data.classes, len(data.split("train"))) == ("dota", ("ship",), 1)


def test_a_roboflow_export_with_its_yaml(folder):
    root = folder({"train/images/a.png": None, "train/labelTxt/a.txt": SHIP, "data.yaml": "train: ../train/images"})
    assert read_dataset(root).format == read_dataset(root / "data.yaml").format == "dota"
