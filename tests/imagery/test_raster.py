"""Reading by windows."""

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp

from msyolo.errors import UserError
from msyolo.formats import read_image
from msyolo.imagery import gdal, gdal_raster, images, raster
from msyolo.imagery.images import image_size, open_image
from msyolo.imagery.raster import ArrayRaster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 32}


def write(path, values, colours=None, **profile):
    """`values` is (bands, H, W)."""
    count, height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, **{"dtype": values.dtype} | profile) as file:
        if colours:
            file.colorinterp = [ColorInterp[name] for name in colours]
        file.write(values)
    return path


def noise(count, dtype="uint16", high=2048, size=(90, 130)):
    return np.random.default_rng(0).integers(1, high, (count, *size)).astype(dtype)


def counter(file, name):
    """One of the numbers that Linux keeps on this process."""
    path = Path("/proc/self", file)
    found = path.exists() and re.search(rf"^{name}:\s*(\d+)", path.read_text(), re.M)
    return int(found[1]) if found else pytest.skip(f"needs {name} in {path}")


def stretched(values, reference):
    """(3, H, W) in RGB order -> (H, W, 3) BGR."""
    return np.interp(values, np.percentile(reference, (0.5, 99.5)), (0, 255)).transpose(1, 2, 0)[..., ::-1]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "float32", "float64"])
@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_windows_of_any_layout_equal_the_whole_array(tmp_path, monkeypatch, dtype, count):
    monkeypatch.setattr(raster, "_SAMPLE", 1000)  # so that the stretch is sampled, in many pieces
    values = (noise(count, high=100) + np.arange(130)).astype(dtype)
    whole = ArrayRaster(values.transpose(1, 2, 0)).read()
    rng = np.random.default_rng(1)
    for layout in ({}, TILED | {"compress": "deflate", "interleave": "band", "bigtiff": "yes"}):
        path = write(tmp_path / "a.tif", values, **layout)
        np.testing.assert_array_equal(read_image(path), whole)
        with open_image(path) as scene:
            for x, y, w, h in rng.integers(1, 45, (5, 4)):
                np.testing.assert_array_equal(scene.read((x, y, x + w, y + h)), whole[y : y + h, x : x + w])


@pytest.mark.parametrize("nodata", [None, 0, 65535])
def test_four_bands_of_eleven_bits_with_no_data(tmp_path, nodata):
    values = noise(4)
    values[..., :70] = nodata or 0
    with open_image(write(tmp_path / "a.tif", values, nodata=nodata)) as scene:
        pixels, valid = scene.read_masked()
    data = values[:3, :, 70:]
    np.testing.assert_allclose(pixels[:, 70:], stretched(data, data), atol=0.51)
    assert not pixels[:, :70].any() and not valid[:, :70].any() and valid[:, 70:].all()


@pytest.mark.parametrize("fill", [np.nan, -np.inf, 0, np.finfo("float32").min])
def test_decibels_with_fill(tmp_path, fill):
    values = -noise(1, "float32") / 100
    values[:, :40] = fill
    pixels = read_image(write(tmp_path / "a.tif", values, nodata=fill if -np.inf < fill < 0 else None))
    np.testing.assert_allclose(pixels[40:, :, 0], 255 * 10 ** (values[0, 40:] / 20), atol=1)
    assert not pixels[:40].any()


@pytest.mark.parametrize("border", [1, 30])
def test_a_target_clipped_to_zero_decibels_stays_white_beside_zero_fill(border):
    values = np.random.default_rng(0).uniform(-25, -15, (120, 120)).astype(np.float32)
    rows, columns = np.indices(values.shape)
    fill = (rows < border) | (columns - rows > 80)
    values[fill] = values[60:72, 30:80] = 0
    scene = ArrayRaster(values)
    pixels, valid = scene.read_masked()
    np.testing.assert_array_equal(valid, ~fill)
    assert (pixels[60:72, 30:80] == 255).all()
    for x, y in [(0, 0), (40, 62), (80, 5)]:  # the second window is nearly all target
        np.testing.assert_array_equal(scene.read((x, y, x + 30, y + 12)), pixels[y : y + 12, x : x + 30])


@pytest.mark.parametrize("count", [1, 3])
def test_a_masked_array_reads_as_its_file_does(tmp_path, count):
    values = noise(count, "int16")
    values[:, :40] = -9999
    with rasterio.open(path := write(tmp_path / "a.tif", values, nodata=-9999)) as file:
        pixels, valid = ArrayRaster(file.read(masked=True).transpose(1, 2, 0).squeeze()).read_masked()
    np.testing.assert_array_equal(pixels, read_image(path))
    np.testing.assert_array_equal(valid, values[0] > 0)


def test_complex_radar_reads_as_amplitude(tmp_path):
    amplitude = noise(1, "float32")
    path = write(tmp_path / "a.tif", amplitude * (3 + 4j), dtype="complex_int16")
    np.testing.assert_allclose(read_image(path)[..., :1], stretched(amplitude, amplitude), atol=0.6)


def test_a_target_that_the_sample_misses_stays_visible(monkeypatch):
    monkeypatch.setattr(raster, "_SAMPLE", 100)
    values = np.full((100, 100), 100, np.uint16)
    values[3, 4] = 900
    assert ArrayRaster(values).read()[3, 3:5, 0].tolist() == [28, 255]


def test_bands_follow_the_colours_or_the_choice(tmp_path):
    values = noise(4, "uint8", 256)
    path = write(tmp_path / "a.tif", values, ["blue", "green", "red", "undefined"], photometric="minisblack")
    for bands, bgr in [(None, [0, 1, 2]), ([4, 3, 2], [1, 2, 3]), ([2], [1, 1, 1]), ([4, 1], [0, 3])]:
        with open_image(path, bands) as scene:
            np.testing.assert_array_equal(scene.read(), values[bgr].transpose(1, 2, 0))
    for bands in ([0], [5], []):
        with pytest.raises(UserError, match=r"a\.tif: it has bands 1 to 4"), open_image(path, bands):
            pass


@pytest.mark.parametrize("kind", ["alpha", "mask", "nodata", "png", "palette"])
def test_each_way_to_mark_no_data_in_eight_bits(tmp_path, kind):
    values, path = noise(4, "uint8", 255), tmp_path / "a"
    values[:3, :30], values[3, :30] = 255, 0
    values[3, 35:] = 255
    values[0, 50] = 255  # one band alone at the no-data value is still data
    if kind == "png":
        Image.fromarray(values.transpose(1, 2, 0)).save(path, "PNG")
    elif kind == "palette":
        with rasterio.open(write(path, values[1:2], nodata=255, photometric="palette"), "r+") as file:
            file.write_colormap(1, {index: (255, 255, 255) for index in range(256)})
    else:
        write(path, values[: 4 if kind == "alpha" else 3], nodata=255 if kind == "nodata" else None)
    if kind == "mask":
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(path, "r+") as file:
            file.write_mask(values[3] > 0)
    with open_image(path) as scene:
        pixels, valid = scene.read_masked()
    np.testing.assert_array_equal(valid, values[3] > 0)
    np.testing.assert_array_equal(pixels.all(-1), valid)


def test_a_40000_pixel_scene_is_read_in_flat_memory_and_never_whole(tmp_path):
    path, patch = tmp_path / "a.tif", noise(3, "uint8", 256)
    with rasterio.open(path, "w", "GTiff", 40_000, 40_000, 3, dtype="uint8", tiled=True, sparse_ok=True) as file:
        file.write(patch, window=((39_910, 40_000), (39_870, 40_000)))
    assert image_size(path) == (40_000, 40_000)
    before = counter("status", "VmRSS")
    with open_image(path) as scene:
        for index in range(120):  # 360 MB of blocks
            x, y = index % 40 * 1000, index // 40 * 1000
            assert not scene.read((x, y, x + 1000, y + 1000)).any()
        assert counter("status", "VmRSS") - before < 150_000  # kB
        np.testing.assert_array_equal(scene.read((39_870, 39_910, 40_000, 40_000)), patch[::-1].transpose(1, 2, 0))
        with pytest.raises(UserError, match="leaves the 40000x40000 image"):
            scene.read((39_990, 0, 40_010, 10))
    with pytest.raises(UserError, match="170,000,000 pixels"):
        read_image(path)


def test_an_absurd_side_is_refused(tmp_path):
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 10**6, 10, 1, dtype="uint8", sparse_ok=True).close()
    with pytest.raises(UserError, match="500,000 pixels"):
        image_size(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_strips_are_decoded_once_for_all_windows(tmp_path, monkeypatch, name):
    monkeypatch.setattr(images, "MAX_PIXELS", 0)  # as if the file were too large to decode whole
    monkeypatch.setattr(gdal_raster, "_SPARE_CACHE_BYTES", 2**17)
    path = tmp_path / name
    Image.fromarray(noise(3, "uint8", 256, (400, 3000)).transpose(1, 2, 0)).save(path, subsampling=0, quality=95)
    expected = np.asarray(Image.open(path))[..., ::-1]
    with open_image(path) as scene:
        before = counter("io", "rchar")
        for y in range(0, 301, 75):
            for x in range(0, 2901, 100):
                pixels = scene.read((x, y, x + 100, y + 100))
                assert np.abs(pixels.astype(int) - expected[y : y + 100, x : x + 100]).max() <= 4 * (name == "a.jpg")
        assert counter("io", "rchar") - before < 2 * path.stat().st_size


@pytest.mark.parametrize("name", ["zip:a?b#c 港.tif", os.fsdecode(b"caf\xe9.tif")])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    expected = read_image(write(tmp_path / "a.tif", noise(1)))
    (tmp_path / "a.tif").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    np.testing.assert_array_equal(read_image(name), expected)


def test_a_file_cannot_send_gdal_elsewhere(tmp_path, monkeypatch):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"/vsicurl/http://127.0.0.1:{server.server_port}/a.tif"
        vrt = (
            '<VRTDataset rasterXSize="130" rasterYSize="90"><Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI>'
            '</Metadata><VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
            f"<SourceFilename>{url}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
        )
        path = write(tmp_path / "a.tif", noise(1))
        expected = read_image(path)
        with rasterio.open(path, "r+") as file:
            file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=url)
        for name in ("b.tif", "a.tif.msk", "a.tif.ovr", "a.aux"):
            (tmp_path / name).write_text(vrt)
        np.testing.assert_array_equal(read_image(path), expected)
        with gdal.open_dataset(path, aux=True) as dataset:
            assert dataset.crs is None
        for other in (tmp_path / "b.tif", url):
            with pytest.raises(UserError, match="cannot read the image"):
                read_image(other)
        server.shutdown()
    assert requests == []


@pytest.mark.parametrize("values", [np.zeros((3, 50, 60)), np.zeros((0, 5)), np.zeros(5), np.array([["a"]])])
def test_an_array_that_is_no_image(values):
    with pytest.raises(UserError, match=r"\(height, width, bands\)"):
        ArrayRaster(values)


def test_a_damaged_header_gives_an_image_or_one_message(tmp_path):
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 5e6)}
    path, rng, refused = tmp_path / "a.tif", np.random.default_rng(0), 0
    clean = write(path, noise(1, "uint8", 256, (8, 8)), **place).read_bytes()
    for trial in range(300):
        data = bytearray(clean[:trial] if trial < 20 else clean)
        if trial >= 20:
            data[rng.integers(len(data))] = rng.integers(256)
        path.write_bytes(data)
        try:
            with open_image(path) as scene:
                assert scene.read((0, 0, 1, 1)).shape == (1, 1, 3)
        except UserError as error:
            refused += str(error).startswith(f"{path}: ")
    assert refused >= 20
