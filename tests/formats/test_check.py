import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from shapely import MultiPoint

from msyolo.errors import UserError
from msyolo.formats import quick_check, read_dataset
from msyolo.formats.check.checks import check
from msyolo.formats.check.summary import format_text, object_sizes, summarise

SHIP = "10 20 50 20 50 40 10 40 ship 0\n"


def noise(seed, kind="PNG", changed=False):
    pixels = np.random.default_rng(seed).integers(0, 256, (100, 200, 3), np.uint8)
    pixels[3, 3] ^= changed
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def labelled(images):
    return images | {name.replace("images", "labelTxt").rpartition(".")[0] + ".txt": SHIP for name in images}


def test_one_pass_gives_every_problem_with_file_and_line(folder):
    lines = [
        SHIP,
        SHIP.replace("10", "nan"),
        "5 5 5 5 5 5 5 5 ship\n",
        "1 1 2 2 3 3 4 4 ship\n",
        "what\n",
        "50 40 10 20 50 20 10 40 Ship\n",
        SHIP.replace("50", "250"),
        "300 20 350 20 350 40 300 40 ship\n",
    ]
    images = {"a.png": noise(0), "b.png": noise(1)[:9000], "c.png": "junk", "d.png": noise(2), "e.png": noise(3)}
    files = {f"images/{name}": content for name, content in images.items()}
    texts = {"a": "".join(lines), "b": SHIP, "c": "what", "e": SHIP.replace("ship", "dam"), "f": SHIP}
    root = folder(files | {f"labelTxt/{stem}.txt": text for stem, text in texts.items()})
    data, problems = check(root)
    assert [(each.level, each.file.name, each.line) for each in problems] == [
        *[("error", name, None) for name in ("b.png", "c.png")],
        *[("error", *place) for place in [("a.txt", 2), ("a.txt", 5), ("c.txt", 1), ("f.txt", None)]],
        ("warning", "d.png", None),
        *[("warning", "a.txt", line) for line in (3, 4, 6, 7, 8)],
        ("warning", "e.txt", 1),  # held out, and the only dam
    ]
    summary = json.loads(json.dumps(summarise(data, problems)))
    assert (summary["format"], summary["classes"], summary["images"], summary["objects"]) == (
        "dota",
        ["dam", "ship"],
        4,
        6,
    )
    assert all(list(problem) == ["level", "file", "line", "message"] for problem in summary["problems"])
    assert f"error: {root}/labelTxt/a.txt:2: 'nan' is not" in format_text(summary, problems)
    with pytest.raises(UserError, match=r"(?s)f\.txt.*a\.txt:2.*a\.txt:5.*c\.png"):
        read_dataset(root)


def test_many_errors_make_a_short_message_and_a_full_report(folder):
    root = folder({"images/a.png": None, "labelTxt/a.txt": "what\n" * 99 + SHIP * 99})
    with pytest.raises(UserError, match="5 of 99 errors") as caught:
        read_dataset(root)
    assert len(str(caught.value).splitlines()) == 6
    data, problems = check(root)
    text = format_text(summarise(data, problems), problems)
    assert text.count("error: ") == 99 and "78 more" in text and text.endswith("Errors: 99. Warnings: 98.")


def test_what_is_no_dataset_still_gives_a_report(tmp_path):
    summary = summarise(*check(tmp_path))
    assert (summary["format"], summary["images"], summary["splits"]) == (None, 0, {})
    assert [problem["level"] for problem in summary["problems"]] == ["error"]


def test_counts_and_sizes(folder):
    squares = "".join(f"0 0 {side} 0 {side} {side} 0 {side} car 1\n" for side in (7, 8, 31, 32, 100))
    files = labelled({"train/images/a.png": noise(0), "val/images/b.png": noise(1)}) | {"val/labelTxt/b.txt": squares}
    data, problems = check(folder(files | {"test/images/c.png": None}))
    summary = summarise(data, problems)
    assert summary["splits"] == {"train": {"images": 1, "objects": 1}, "val": {"images": 1, "objects": 5}}
    assert summary["per_class"] == {"car": {"train": 0, "val": 5, "all": 5}, "ship": {"train": 1, "val": 0, "all": 1}}
    assert summary["object_sizes"] == {"0-8": 1, "8-16": 1, "16-32": 2, "32-96": 1, "96+": 1}
    assert (summary["difficult"], summary["unlabelled"]) == (5, {"test": 1})
    (note,) = quick_check(data)
    assert "b.txt:1: the class 'car' has no object in the train split" in note


def test_sizes_come_from_the_hull():
    boxes = np.random.default_rng(0).uniform(0, 100, (200, 4, 2))
    np.testing.assert_allclose(object_sizes(boxes) ** 2, [MultiPoint(box).convex_hull.area for box in boxes])


def test_leaks(folder):
    images = {
        "train/images/a.bmp": noise(0, "BMP"),
        "train/images/twice.bmp": noise(0, "BMP"),
        "val/images/copy.bmp": noise(0, "BMP"),
        "test/images/near.bmp": noise(0, "BMP", changed=True),
        "test/images/saved again.png": noise(0),
    }
    data, problems = check(folder(labelled(images)))
    assert [(each.level, each.file.name) for each in problems] == [
        ("warning", "saved again.png"),
        ("warning", "copy.bmp"),
    ]
    resaved, copy = (each.message for each in problems)
    assert "identical to the train image train/images/a.bmp. Training leaves out that byte copy" in copy
    assert "Such a leak lifts scores" in resaved
    assert quick_check(data) == []


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "WEBP"])
def test_a_cut_image_stops_training_and_appended_data_does_not(folder, kind):
    whole = noise(0, kind)
    assert quick_check(read_dataset(folder(labelled({"images/a.jpg": whole + b"trailer" * 9})))) == []
    with pytest.raises(UserError, match=r"a\.jpg: cannot read the image"):
        quick_check(read_dataset(folder({"images/a.jpg": whole[: len(whole) // 2]})))


def test_an_image_that_declares_an_absurd_size_is_an_error(folder):
    whole = noise(0)
    header = b"IHDR" + struct.pack(">II", 2**31 - 1, 2**31 - 1) + whole[24:29]
    _, problems = check(
        folder(labelled({"images/a.png": whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]}))
    )
    assert [each.file.name for each in problems.errors] == ["a.png"]


def test_control_codes_in_names_are_shown_as_text(folder):
    data, problems = check(folder({"images/a.png": None, "labelTxt/a.txt": SHIP.replace("ship", "\x1b[2J船")}))
    assert "\\x1b[2J船" in format_text(summarise(data, problems), problems)
