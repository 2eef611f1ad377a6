import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile

from msyolo.errors import UserError
from msyolo.formats import read_image
from msyolo.imagery.images import image_size

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
RAMP = np.arange(1, 2001).reshape(40, 50)
# From the EXIF standard's table of where the stored first row and column belong.
UPRIGHT = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: a.swapaxes(0, 1)[:, ::-1],
    7: lambda a: a.swapaxes(0, 1)[::-1, ::-1],
    8: lambda a: a.swapaxes(0, 1)[::-1],
}


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [(suffix, RGB) for suffix in ("jpg", "png", "tif", "webp")]
    + [("tif", RGB[..., 0]), ("png", RAMP.astype(np.uint16)), ("tif", RAMP.astype(np.uint16))],
)
def test_exif_orientation(tmp_path, suffix, pixels, orientation):
    plain, turned = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(plain)
    Image.fromarray(pixels).save(turned, exif=exif)
    expected = UPRIGHT[orientation](read_image(plain))
    np.testing.assert_array_equal(read_image(turned), expected)
    assert image_size(turned) == expected.shape[1::-1]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_eight_bit_modes_equal_opencv(tmp_path, mode, name):
    for each in ("a.png", "a.tif"):
        Image.fromarray(RGB).convert(mode).save(tmp_path / each)
    pixels = read_image(tmp_path / name)
    np.testing.assert_array_equal(pixels, cv2.imread(str(tmp_path / "a.png")))
    assert pixels.flags.writeable and pixels.flags.c_contiguous


def test_a_jpeg_named_png(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", "JPEG")
    np.testing.assert_allclose(read_image(tmp_path / "a.png"), cv2.imread(str(tmp_path / "a.png")), atol=3)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("gains", [(1,), (1, 2, 3), (1, 2, 3, 30)])
def test_sixteen_bits_are_stretched(tmp_path, suffix, gains):
    pixels = RAMP[..., None] * gains
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), pixels.astype(np.uint16))
    colour = np.broadcast_to(pixels[..., :3], (40, 50, 3))
    expected = np.interp(colour, np.percentile(pixels[..., :3], (0.5, 99.5)), (0, 255))
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}"), expected, atol=0.51)


@pytest.mark.parametrize("fill", [np.nan, -9999])
def test_no_data_is_black_and_spares_the_stretch(tmp_path, fill):
    values = (RAMP / 1000).astype(np.float32)
    Image.fromarray(values).save(tmp_path / "a.tif")
    Image.fromarray(np.vstack([values, np.full_like(values, fill)])).save(tmp_path / "b.tif", tiffinfo={42113: "-9999"})
    pixels = read_image(tmp_path / "b.tif")
    np.testing.assert_array_equal(pixels[:40], read_image(tmp_path / "a.tif"))
    assert (pixels[:40].max(), pixels[40:].max()) == (255, 0)


@pytest.mark.parametrize("ground", [0, 100])
def test_one_target_on_flat_ground_stays_visible(tmp_path, ground):
    values = np.full((40, 50), ground, np.uint16)
    values[3, 4] = 900
    Image.fromarray(values).save(tmp_path / "a.png")
    pixels = read_image(tmp_path / "a.png")
    assert pixels[3, 4, 0] == 255 and pixels[0, 0, 0] < 30


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
def test_size_needs_no_pixels_and_a_cut_file_is_refused(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", False)
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[:-300])
    assert image_size(path) == (40, 24)
    with pytest.raises(UserError, match=rf"a\.{suffix}: cannot read the image"):
        read_image(path)


@pytest.mark.parametrize("side", [13_100, 100_000])
@pytest.mark.parametrize("read", [image_size, read_image])
def test_absurd_size(tmp_path, side, read):
    path = tmp_path / "a.bmp"
    Image.fromarray(RGB).save(path)
    data = path.read_bytes()
    path.write_bytes(data[:18] + struct.pack("<ii", side, side) + data[26:])
    with pytest.raises(UserError, match="170,000,000 pixels"):
        read(path)


def test_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"a\.jpg: .*No such file"):
        read_image(tmp_path / "a.jpg")


def test_compressed_big_endian_floats(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RAMP.astype(">f4"), compression="zlib")
    expected = np.interp(RAMP, np.percentile(RAMP, (0.5, 99.5)), (0, 255))
    np.testing.assert_allclose(read_image(tmp_path / "a.tif")[..., 0], expected, atol=0.51)


@pytest.mark.parametrize(("dtype", "photometric"), [("uint16", "rgb"), ("uint8", "minisblack")])
def test_separate_bands_equal_interleaved_ones(tmp_path, dtype, photometric):
    bands = RGB.transpose(2, 0, 1).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric=photometric, planarconfig="separate", compression="zlib")
    cv2.imwrite(str(tmp_path / "b.png"), RGB[..., ::-1].astype(dtype))
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), read_image(tmp_path / "b.png"))


@pytest.mark.parametrize("orientation", UPRIGHT)
def test_every_way_to_turn_a_jpeg(tmp_path, orientation):
    ways = [{"xmp": f'<a tiff:Orientation="{orientation}"/>'.encode()}]
    for order in "<>":
        exif = Image.Exif()
        exif.endian, exif[274] = order, orientation
        ways.append({"exif": exif.tobytes()})
    for way in ways:
        Image.fromarray(RGB).save(tmp_path / "a.jpg", **way)
        assert image_size(tmp_path / "a.jpg") == ((24, 40) if orientation > 4 else (40, 24))
