import tempfile

import numpy as np
import pytest
from PIL import Image

from msyolo.errors import UserError
from msyolo.formats.check.checks import check
from msyolo.viz.boxes import colour
from msyolo.viz.contact_sheet import write_contact_sheet


def write(root, name, size, box, kind):
    """A black image with one white object."""
    x1, y1, x2, y2 = box
    root.mkdir(exist_ok=True)
    image = Image.new("L", size)
    image.paste(255, box)
    image.save(root / f"{name}.png")
    (root / f"{name}.txt").write_text(f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2} {kind}", encoding="utf-8")


def test_a_small_object_in_a_large_scene_is_seen_inside_its_box(tmp_path):
    write(tmp_path / "set", "a", (4000, 1500), (3000, 1200, 3030, 1220), "船")
    sheet = np.asarray(Image.open(write_contact_sheet(*check(tmp_path / "set"), tmp_path / "sheet.png")))[30:]
    white, drawn = (np.argwhere((sheet == shade).all(-1)) for shade in ((255, 255, 255), colour(0)))
    assert len(white) > 20
    assert (drawn.min(0) < white.min(0)).all() and 0 < drawn[:, 0].max() - white[:, 0].max() < 5


def test_a_rare_class_is_shown_and_a_broken_image_is_not(tmp_path):
    for index in range(40):
        write(tmp_path / "set", f"{index:02}", (64, 48), (10, 10, 40, 30), "dam" if index == 37 else "ship")
    (tmp_path / "set/00.png").write_bytes((tmp_path / "set/00.png").read_bytes()[:50])
    sheet = np.asarray(Image.open(write_contact_sheet(*check(tmp_path / "set"), tmp_path / "sheet.png")))
    assert (sheet == colour(0)).all(-1).any() and (sheet == colour(1)).all(-1).any()


def test_nothing_is_written_inside_the_dataset(tmp_path, monkeypatch):
    write(tmp_path / "set", "a", (64, 48), (10, 10, 40, 30), "ship")
    monkeypatch.chdir(tmp_path / "set")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert write_contact_sheet(*check(".")).exists()
    with pytest.raises(UserError, match="lies in the dataset"):
        write_contact_sheet(*check("."), "sheet.png")
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == ["a.png", "a.txt"]
