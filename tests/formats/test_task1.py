import zipfile

import numpy as np
import pytest

from msyolo.errors import UserError
from msyolo.formats.parsers.task1 import read_task1
from msyolo.formats.writers.task1 import write_task1, zip_task1

LINE = "a 0.5 0 0 9 0 9 9 0 9"


def test_lines_and_empty_classes(tmp_path):
    polygons = np.arange(16, dtype=np.float32).reshape(2, 4, 2) + 0.25
    nothing = ("b", polygons[:0], np.zeros(0), np.zeros(0, int))
    write_task1(tmp_path / "out", ["small-vehicle", "ship", "dam"], iter([("港", polygons, [0.5, 1], [1, 0]), nothing]))
    assert {path.name: path.read_text("utf-8") for path in (tmp_path / "out").iterdir()} == {
        "Task1_small-vehicle.txt": "港 1.000000 8.25 9.25 10.25 11.25 12.25 13.25 14.25 15.25\n",
        "Task1_ship.txt": "港 0.500000 0.25 1.25 2.25 3.25 4.25 5.25 6.25 7.25\n",
        "Task1_dam.txt": "",
    }


def test_any_class_name_gets_its_own_file_in_the_folder(tmp_path):
    classes = [
        "a/b",
        "a%2Fb",
        "a_b",
        "a b",
        "a-b",
        "A B",
        "A B~4",
        "../../x",
        'a\\:*?"<>|\n\0',
        "",
        "船" * 99,
        "船" * 100,
    ]
    write_task1(tmp_path, classes, [(str(i), np.zeros((1, 4, 2)), [1], [i]) for i in range(len(classes))])
    paths = list(tmp_path.iterdir())
    assert sorted(int(path.read_text().split()[0]) for path in paths) == list(range(len(classes)))
    assert len({path.name.casefold() for path in paths}) == len(classes)
    assert not set('\\:*?"<>|\n') & set("".join(path.name for path in paths))


def test_what_is_written_is_read_back_and_zipped(tmp_path):
    classes, names = ["a/b", "船" * 100, "=1+1"], ["port 2.v1", "empty", "港"]
    polygons = np.arange(24).reshape(3, 4, 2)
    write_task1(
        tmp_path / "predictions", classes, [(name, polygons, [0.3, 0.2, 0.1], [0, 1, 2]) for name in names[::2]]
    )
    found, notes = read_task1(tmp_path, classes, names)
    assert not notes and [len(scores) for _, scores, _ in found] == [3, 0, 3]
    assert [part.tolist() for part in found[2]] == [polygons.tolist(), [0.3, 0.2, 0.1], [0, 1, 2]]
    zip_task1(tmp_path / "predictions", tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        packed = {name: archive.read(name) for name in archive.namelist()}
    assert packed == {path.name: path.read_bytes() for path in (tmp_path / "predictions").iterdir()}


@pytest.mark.parametrize(
    "text", [f"\ufeff{LINE}\r\n\r\n", f"  {LINE} \r \t\r", LINE.replace(" ", "\t"), "a.PNG 5e-1 0 0 9.0 0 9 9 0 9"]
)
def test_ordinary_variants_give_the_clean_result(tmp_path, text):
    (tmp_path / "task1_Small_Vehicle.TXT").write_bytes(text.encode())
    [(polygons, scores, labels)], _ = read_task1(tmp_path, ["ship", "small-vehicle"], ["a"])
    assert (polygons.ravel().tolist(), scores.tolist(), labels.tolist()) == ([0, 0, 9, 0, 9, 9, 0, 9], [0.5], [1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{LINE}\na 0.5 0 0 9 9".encode(), r"ship\.txt:2: expected `image score"),
        (LINE.replace("0.5", "nan").encode(), r"ship\.txt:1: 'nan' is not a finite"),
        (LINE.replace("0.5", "0,5").encode(), r"ship\.txt:1: .*'0,5'"),
        (f"\n{LINE.replace('a', 'b')}".encode(), r"ship\.txt:2: the dataset has no image named 'b'.* such as a\."),
        (LINE.encode("utf-16"), r"ship\.txt:1: this is not UTF-8"),
    ],
)
def test_a_bad_line_is_named(tmp_path, content, message):
    (tmp_path / "Task1_ship.txt").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_task1(tmp_path, ["ship"], ["a"])


def test_files_and_classes_that_do_not_pair_up_are_named(tmp_path):
    with pytest.raises(UserError, match="holds no Task1"):
        read_task1(tmp_path, ["ship"], ["a"])
    (tmp_path / "Task1_ships.txt").write_text(LINE)
    with pytest.raises(UserError, match=r"The files: Task1_ships\.txt\. The classes: ship, dam"):
        read_task1(tmp_path, ["ship", "dam"], ["a"])
    (tmp_path / "Task1_dam.txt").write_text("")
    _, notes = read_task1(tmp_path, ["ship", "dam"], ["a"])
    assert [note.split(": ")[1] for note in notes] == ["Task1_ships.txt.", "ship."]


def test_a_failed_write_leaves_the_earlier_files(tmp_path):
    write_task1(tmp_path, ["ship"], [("a", np.zeros((1, 4, 2)), [1], [0])])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UnicodeError):
        write_task1(tmp_path, ["ship", "dam"], [("\ud800", np.zeros((1, 4, 2)), [1], [1])])
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("saved_as", ["Task1_storage-tank.txt", "Task1_storage tank.txt"])
def test_spaces_become_hyphens_and_either_name_is_read(tmp_path, saved_as):
    write_task1(tmp_path, ["ship", "storage tank"], [("a", np.zeros((1, 4, 2)), [1], [1])])
    (tmp_path / "Task1_storage-tank.txt").rename(tmp_path / saved_as)
    [(_, _, labels)], notes = read_task1(tmp_path, ["ship", "storage tank"], ["a"])
    assert (labels.tolist(), notes) == ([1], [])
