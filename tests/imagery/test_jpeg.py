import io
import random

import pytest
from PIL import Image

from msyolo.errors import UserError
from msyolo.imagery import jpeg
from msyolo.imagery.images import image_size


def saved(mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, (40, 24)).save(file, "JPEG", **options)
    return file.getvalue()


def exif(orientation, order):
    tags = Image.Exif()
    tags.endian, tags[274] = order, orientation
    return tags.tobytes()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_way_to_turn_a_jpeg(tmp_path, orientation):
    xmp = [f'<a tiff:Orientation="{orientation}"/>', f"<tiff:Orientation>{orientation}</tiff:Orientation>"]
    files = [saved(exif=exif(orientation, order)) for order in "<>"] + [saved(xmp=text.encode()) for text in xmp]
    for content in files:
        (tmp_path / "a").write_bytes(content)
        assert jpeg.quick_image_size(tmp_path / "a") == image_size(tmp_path / "a")


@pytest.mark.parametrize(
    "options", [{}, {"mode": "L"}, {"progressive": True}, {"exif": exif(1, "<")}, {"exif": exif(1, ">") + saved("L")}]
)
def test_ordinary_files_take_the_short_cut(tmp_path, monkeypatch, options):
    monkeypatch.delattr(jpeg, "image_size")
    (tmp_path / "a").write_bytes(saved(**options))
    assert jpeg.quick_image_size(tmp_path / "a") == (40, 24)


def test_a_damaged_header_never_gives_another_size_than_pillows(tmp_path):
    rng, whole, agreed = random.Random(0), saved(), 0
    for _ in range(300):
        at = rng.randrange(200)
        (tmp_path / "a").write_bytes(whole[:at] + rng.randbytes(1) + whole[at + 1 : rng.choice([at + 9, None, None])])
        try:
            expected = image_size(tmp_path / "a")
        except UserError:
            continue
        assert jpeg.quick_image_size(tmp_path / "a") == expected
        agreed += 1
    assert agreed > 50
