"""Containers and metadata, against the plain TIFF of the same pixels or against GDAL itself."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from PIL import Image

from msyolo.errors import UserError
from msyolo.imagery.georeference import read_georeference
from msyolo.imagery.images import image_bands, image_size, open_image, read_image
from msyolo.imagery.raster import ArrayRaster
from msyolo.imagery.vrt import rewritten

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
VALUES = np.random.default_rng(0).integers(1, 2000, (5, 40, 60)).astype(np.uint16)
BYTES = (VALUES % 250 + 1).astype(np.uint8)
PLACE = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 5e6)}


def write(path, values, **profile):
    with rasterio.open(path, "w", "GTiff", *values.shape[:0:-1], len(values), dtype=values.dtype, **profile) as file:
        file.write(values)
    return path


def stored(path, bands=None):
    with open_image(path, bands) as raster:
        return np.moveaxis(raster.layers()[0], -1, 0)


def vrt(path, *bands, size=(60, 40)):
    text = "".join(f'<VRTRasterBand dataType="UInt16" band="{n}">{x}</VRTRasterBand>' for n, x in enumerate(bands, 1))
    path.write_text(f'<VRTDataset rasterXSize="{size[0]}" rasterYSize="{size[1]}">{text}</VRTDataset>')
    return path


def source(name, inner=""):
    return f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>{inner}</SimpleSource>'


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jp2", {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}),
        ("a.ntf", {"driver": "NITF", "icords": "N"}),
        ("a.vrt", {"driver": "VRT"}),
    ],
)
def test_containers_keep_their_values_and_place(tmp_path, name, options):
    plain = write(tmp_path / "plain 港#1.tif", VALUES, **PLACE)
    rasterio.shutil.copy(plain, path := tmp_path / name, **options)
    np.testing.assert_array_equal(stored(path, range(1, 6)), VALUES)
    corners = np.array([[0, 0], [60, 40]])
    np.testing.assert_allclose(*(read_georeference(each).to_lonlat(corners) for each in (path, plain)), atol=2e-5)


def test_nested_vrts_of_mixed_resolution_equal_gdal(tmp_path):
    write(tmp_path / "fine.tif", VALUES[:1])
    write(tmp_path / "coarse.tif", BYTES[1:2, :20, :30])
    rectangles = '<SrcRect xOff="0" yOff="0" xSize="30" ySize="20"/><DstRect xOff="0" yOff="0" xSize="60" ySize="40"/>'
    vrt(tmp_path / "inner.vrt", source("coarse.tif", rectangles))
    with rasterio.open(path := vrt(tmp_path / "a.vrt", source("fine.tif"), source("inner.vrt"))) as file:
        np.testing.assert_array_equal(stored(path, [1, 2]), file.read())


@pytest.mark.parametrize(
    ("band", "message"),
    [
        (source("missing.tif"), "a.vrt:1: .*not a local file"),
        (source("/vsimem/a.tif"), "not a local file"),
        (source("notes.txt"), "notes.txt: cannot read the image"),
        (source("a.vrt"), "may not name themselves"),
        (source("linked.tif"), "another file for its overviews"),
        ("<PixelFunctionType>sum</PixelFunctionType>", "PixelFunctionType.*gdal_translate"),
        ("<SimpleSource>", "a.vrt:1: cannot read the image"),
    ],
)
def test_a_vrt_may_only_place_local_rasters(tmp_path, band, message):
    (tmp_path / "notes.txt").write_text("0 0 1\n")
    with rasterio.open(write(tmp_path / "linked.tif", VALUES[:1]), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(tmp_path / "notes.txt"))
    with pytest.raises(UserError, match=message):
        image_size(vrt(tmp_path / "a.vrt", band))


def test_a_source_in_an_attribute_is_not_followed(tmp_path):
    band = f'<SimpleSource SourceFilename="{write(tmp_path / "b.tif", VALUES[:1])}"/>'
    assert "b.tif" not in rewritten(vrt(tmp_path / "a.vrt", band), str)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("way", ["band", "dataset"])
def test_no_data_and_colours_in_the_aux_file_equal_those_in_the_tags(tmp_path, name, way):
    values = BYTES[:3].copy()
    values[:, :10] = 255
    Image.fromarray(values.transpose(1, 2, 0)).save(tmp_path / name)
    nodata = "<NoDataValue>255</NoDataValue>" * (way == "band")
    colours = ("Blue", "Green", "Red") if name == "a.tif" else ("Red", "Green", "Blue")
    text = '<Metadata><MDI key="NODATA_VALUES">255 255 255</MDI></Metadata>' * (way == "dataset") + "".join(
        f'<PAMRasterBand band="{band}">{nodata}<ColorInterp>{colour}</ColorInterp></PAMRasterBand>'
        for band, colour in enumerate(colours, 1)
    )
    (tmp_path / f"{name}.aux.xml").write_text(f"<PAMDataset>{text}</PAMDataset>")
    tagged = write(tmp_path / "b.tif", values[::-1] if name == "a.tif" else values, nodata=255)
    np.testing.assert_array_equal(read_image(tmp_path / name), read_image(tagged))


def test_scale_and_offset_are_applied_band_by_band(tmp_path):
    with rasterio.open(path := write(tmp_path / "a.tif", VALUES[:3]), "r+") as file:
        file.scales, file.offsets = (1, 0.5, 2), (0, 10, -3)
    np.testing.assert_allclose(stored(path), [VALUES[0], VALUES[1] / 2 + 10, VALUES[2] * 2.0 - 3])


def test_four_bits_span_the_greys(tmp_path):
    path = write(tmp_path / "a.tif", BYTES[:1] % 16, nbits=4)
    np.testing.assert_array_equal(read_image(path)[..., 0], BYTES[0] % 16 * 17)


def test_sixteen_bit_min_is_white_keeps_its_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VALUES[0], photometric="miniswhite")
    np.testing.assert_array_equal(stored(tmp_path / "a.tif")[0], 65535 - VALUES[0])


def test_pages_are_bands_if_they_are_alike_and_are_reported_if_not(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a #1.tif") as file:
        for page in (*VALUES, VALUES[0, :8]):
            file.write(page)
    np.testing.assert_array_equal(stored(path, range(1, 6)), VALUES)
    with open_image(path) as raster:
        assert raster.notes()[::2] == [
            "Bands used: 1 2 3 of 5; left out: 4 5.",
            "Only the first of the 2 images in the file is read.",
        ]


def test_near_infrared_that_is_marked_as_alpha_hides_nothing(tmp_path):
    values = BYTES[:4].copy()
    values[3, :20] = 0  # water
    path = write(tmp_path / "a.tif", values)
    assert image_bands(path) == (("red", "green", "blue", "undefined"), False)
    np.testing.assert_array_equal(read_image(path), values[2::-1].transpose(1, 2, 0))


@pytest.fixture(scope="module")
def sea():
    """Amplitude from 0 to 255: speckle, and one ship that is too small to move a percentile."""
    amplitude = np.random.default_rng(0).rayleigh(20, (200, 200)).astype(np.float32)
    amplitude[90:96, 80:100] = 255
    return amplitude


@pytest.mark.parametrize(
    ("kind", "convert"),
    [
        ("amplitude", lambda sea: (sea * 40).astype(np.uint16)),
        ("amplitude", lambda sea: sea / 255),
        ("power", lambda sea: (sea / 255) ** 2),
        ("decibels", lambda sea: 20 * np.log10(sea / 300)),
        ("decibels", lambda sea: (20 * np.log10(sea / 255)).clip(-60, 0)),  # the ship is 0.0, and is not fill
    ],
)
def test_radar_in_any_units_is_its_8_bit_amplitude(sea, kind, convert):
    raster = ArrayRaster(convert(sea))
    pixels = raster.read()[..., 0]
    np.testing.assert_allclose(pixels, sea, atol=1)
    assert kind in raster.notes()[0]


def test_a_stretch_overrules_the_values(sea):
    raster = ArrayRaster(20 * np.log10(sea / 300))
    raster.stretch = ("linear", -40, 0)
    np.testing.assert_allclose(
        raster.read()[..., 0], np.interp(20 * np.log10(sea / 300), (-40, 0), (0, 255)), atol=0.51
    )
    for stretch, grey in [(("linear", 0, 100), 51), ((0, 100), 20)]:  # a model's own limits spare 8-bit images
        raster = ArrayRaster(np.full((4, 4), 20, np.uint8))
        raster.stretch = stretch
        assert (raster.read() == grey).all()
