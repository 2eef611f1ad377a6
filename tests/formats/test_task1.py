import numpy as np

from msyolo.formats import write_task1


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
    classes = ["a/b", "a%2Fb", "a_b", "a b", "A B", "A B~4", "../../x", 'a\\:*?"<>|\n\0', "", "船" * 99, "船" * 100]
    write_task1(tmp_path, classes, [(str(i), np.zeros((1, 4, 2)), [1], [i]) for i in range(len(classes))])
    paths = list(tmp_path.iterdir())
    assert sorted(int(path.read_text().split()[0]) for path in paths) == list(range(len(classes)))
    assert len({path.name.casefold() for path in paths}) == len(classes)
    assert not set('\\:*?"<>|\n') & set("".join(path.name for path in paths))
