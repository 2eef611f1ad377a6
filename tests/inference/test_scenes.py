"""From a scene to a map layer, with a stand-in model that finds bright shapes."""

import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
import shapely
import shapely.affinity
from PIL import Image
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint

from msyolo import Detector
from msyolo.errors import UserError
from msyolo.formats import read_image
from msyolo.imagery.raster import ArrayRaster
from msyolo.inference.files import find_inputs, predict_files
from msyolo.inference.outputs import OutputFolder
from msyolo.inference.result import Result
from msyolo.scoring import Detections
from msyolo.structures import ModelInfo
from msyolo.tiling.cutting import read_tile

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
UTM = Affine(0.5, 0, 595_000, 0, -0.5, 5_751_000)
INFO = ModelInfo(("oil tanker",), 256, 256, resize="none")


class Finder:
    """Boxes each patch of bright red, cut or whole. A cut one scores higher, which must not help it."""

    batch_pixels = 16 * 256**2

    def __init__(self):
        self.batches = []

    def padded(self, image):
        return image

    def __call__(self, images, score_thr):
        self.batches.append(images)
        return [self.find(image) for image in images]

    def find(self, image):
        contours, _ = cv2.findContours(np.uint8(image[..., 2] > 200), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = [
            cv2.boxPoints(((x + 0.5, y + 0.5), (w + 1, h + 1), a))
            for (x, y), (w, h), a in map(cv2.minAreaRect, contours)
        ]
        scores = [0.5 + 0.4 / (1 + cv2.contourArea(box) / 100) for box in boxes]
        return Detections(np.reshape(boxes, (-1, 4, 2)), np.array(scores), np.zeros(len(boxes), int))


class Everywhere(Finder):
    """Sees a 10 px box every 32 px, whatever is there."""

    def find(self, image):
        corners = np.stack(np.meshgrid(*(np.arange(8, side - 10, 32) for side in image.shape[1::-1])), -1)
        boxes = corners.reshape(-1, 1, 2) + np.array([[0.0, 0], [10, 0], [10, 10], [0, 10]])
        return Detections(boxes, np.full(len(boxes), 0.9), np.zeros(len(boxes), int))


@pytest.fixture
def detect():
    return Detector(Finder(), INFO)


def box(x, y, length, width, degrees):
    return shapely.affinity.rotate(shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2), degrees)


def planted(boxes, width=700, height=600):
    values = np.full((height, width), 40, np.uint8)
    for each in boxes:
        left, top, right, bottom = map(int, each.bounds)
        y, x = np.mgrid[top : bottom + 1, left : right + 1]
        values[y, x] |= np.uint8(shapely.contains_xy(each, x + 0.5, y + 0.5)) * 255
    return values


def write(path, values, **profile):
    values = np.atleast_3d(values).transpose(2, 0, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    driver = {".png": "PNG", ".jpg": "JPEG"}.get(path.suffix, "GTiff")
    with rasterio.open(path, "w", driver, *values.shape[::-1], dtype=values.dtype, **profile) as file:
        file.write(values)
    return path


def assert_found_once(result, boxes, least=0.8):
    found, boxes = shapely.polygons(result.polygons), np.array(boxes)[:, None]
    assert len(found) == len(boxes)
    assert (shapely.area(boxes & found) / shapely.area(boxes | found)).max(1).min() > least


def test_importing_the_package_loads_no_torch():
    code = "import sys, msyolo; print('torch' in sys.modules, hasattr(msyolo, 'other'), msyolo.__all__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False False ['Detector']\n"


@pytest.mark.parametrize("shift", [0, 37, 90])
def test_ten_ships_side_by_side_across_a_seam(detect, shift):
    ships = [box(200 + shift + 12 * index, 330 - 12 * index, 200, 12, 45) for index in range(10)]
    assert_found_once(detect(planted(ships)), ships)


@pytest.mark.parametrize("seed", range(4))
def test_objects_anywhere_come_out_once_and_whole(detect, seed):
    rng = np.random.default_rng(seed)
    places = np.stack(np.meshgrid(range(70, 900, 120), range(70, 700, 120)), -1).reshape(-1, 2)
    boxes = [box(*place + rng.uniform(-10, 10, 2), rng.uniform(30, 90), 20, rng.uniform(0, 180)) for place in places]
    result = detect(planted(boxes, 900, 760), batch=3)
    assert_found_once(result, boxes)
    assert (np.diff(result.scores) <= 0).all()
    assert [len(batch) for batch in detect.backend.batches] == [3] * 6 + [2]


def test_an_image_of_ordinary_size_is_taken_whole_and_an_array_is_rgb(detect, tmp_path):
    rgb = np.full((300, 380, 3), 40, np.uint8)
    rgb[10:30, 20:80, 0] = rgb[100:120, 20:80, 2] = 255
    Image.fromarray(rgb).save(tmp_path / "a.png")
    for image in (rgb, tmp_path / "a.png", str(tmp_path / "a.png")):
        assert_found_once(detect(image), [shapely.box(20, 10, 80, 30)], 0.999)
    assert [[tile.shape for tile in batch] for batch in detect.backend.batches] == [[(300, 380, 3)]] * 3


def test_a_model_of_tiles_sees_every_image_as_in_training():
    detect = Detector(Finder(), replace(INFO, tiled=True))
    ship = box(50, 40, 60, 20, 0)
    for width, windows in ((100, [(0, 0, 100, 80)]), (300, [(0, 0, 256, 80), (44, 0, 300, 80)])):
        values = planted([ship], width, 80)
        assert_found_once(detect(values), [ship], 0.999)
        expected = [read_tile(ArrayRaster(values), window, 256) for window in windows]
        np.testing.assert_array_equal(detect.backend.batches[-1], expected)


@pytest.mark.parametrize(("dtype", "count", "fill"), [("uint16", 4, 65535), ("uint16", 1, 0), ("float32", 1, np.nan)])
def test_no_data_is_skipped_and_holds_no_detections(tmp_path, dtype, count, fill):
    values = np.random.default_rng(0).integers(1, 2048, (448, 832, count)).astype(dtype)
    values[:, :500] = fill
    values[::7, 600::7] = fill  # single dropped pixels
    path = write(tmp_path / "a.tif", values, nodata=fill if fill > 0 else None)
    detect = Detector(Everywhere(), INFO)
    centres = detect(path).polygons.mean(1)
    assert len(centres) == 14 * 10 and centres[:, 0].min() > 500
    (tiles,) = detect.backend.batches
    whole = read_image(path)  # as training reads it
    np.testing.assert_array_equal(tiles, [whole[y : y + 256, x : x + 256] for y in (0, 192) for x in (384, 576)])


def earth_centred(lonlat):
    lon, lat = np.reshape(lonlat, (-1, 2)).T
    return np.transpose(warp.transform("EPSG:4979", "EPSG:4978", lon, lat, np.zeros(len(lon))))


def apply(t, x, y):
    return t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f


def control_points(to_map):
    grid = [(x, y) for x in range(0, 701, 70) for y in range(0, 601, 60)]
    return [GroundControlPoint(y, x, *to_map((x, y))) for x, y in grid]


def swath(point):
    """Curved beyond what a polynomial of low order fits."""
    return apply(UTM, point[0] + 8 * math.sin(point[1] / 110), point[1])


def near_the_antimeridian(point):
    lon, lat = apply(Affine(1e-5, 0, 179.998, 0, -1e-5, -17), *point)
    return (lon + 180) % 360 - 180, lat


PLACES = {
    "utm": ("EPSG:32631", UTM),
    "rotated": ("EPSG:32631", Affine(0.4, -0.3, 595_000, -0.3, -0.4, 5_751_000)),
    "south-up": ("EPSG:32631", Affine(0.5, 0, 595_000, 0, 0.5, 5_751_000)),
    "mercator": ("EPSG:3857", Affine(1, 0, 1e6, 0, -1, 8.4e6)),
    "degrees": ("EPSG:4326", Affine(2e-5, 0, 10, 0, -1e-5, 60)),
    "0 to 360": ("EPSG:4326", Affine(1e-5, 0, 290, 0, -1e-5, 0)),
    "feet": ("EPSG:2263", Affine(2, 0, 1e6, 0, -2, 2e5)),
    "polar": ("EPSG:3031", Affine(1, 0, 8e5, 0, -1, -5e5)),
    "gcps": ("EPSG:32631", swath),
    "gcps in degrees": ("EPSG:4326", near_the_antimeridian),
}


@pytest.mark.parametrize("place", PLACES)
def test_planted_objects_land_where_they_are(detect, tmp_path, place):
    crs, mapping = PLACES[place]
    affine = isinstance(mapping, Affine)
    profile = {"transform": mapping} if affine else {"gcps": control_points(mapping)}

    def true(x, y):
        east, north = apply(mapping, x, y) if affine else mapping((x, y))
        return np.ravel(warp.transform(crs, "EPSG:4326", [east], [north]))

    objects = [(500, 100, 80, 20, 0), (250, 250, 60, 16, 0), (420, 440, 150, 24, 30)]
    path = write(tmp_path / "a.tif", planted([box(*each) for each in objects]), crs=crs, **profile)
    features = sorted(detect(path).to_geojson()["features"], key=lambda feature: feature["properties"]["width_m"])
    for feature, (x, y, length, width, degrees) in zip(features, sorted(objects, key=lambda o: o[3]), strict=True):
        (ring,) = feature["geometry"]["coordinates"]
        assert ring[0] == ring[-1] and shapely.LinearRing(ring).is_ccw and np.abs(ring).max() <= 180
        centre, right = earth_centred([true(x, y), true(x + 1, y)])
        pixel = np.linalg.norm(right - centre)
        corners = earth_centred([true(*corner) for corner in box(x, y, length, width, degrees).exterior.coords[:4]])
        errors = np.linalg.norm(earth_centred(ring[:4])[:, None] - corners, axis=-1).min(0) / pixel
        assert errors.max() < (1 if degrees else 0.3)
        if place == "gcps":
            continue  # the curve shears the box
        step = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))]) * length / 2
        (lon, lat), bow = true(*np.subtract((x, y), step)), true(*np.add((x, y), step))
        # This projection keeps distances and bearings from its centre.
        (east,), (north,) = warp.transform(
            "EPSG:4326", f"+proj=aeqd +lon_0={lon} +lat_0={lat} +datum=WGS84", *bow[:, None]
        )
        properties = feature["properties"]
        assert properties["length_m"] == pytest.approx(math.hypot(east, north), rel=0.02 if degrees else 1e-3)
        assert properties["width_m"] == pytest.approx(width * pixel, rel=0.08 if degrees else 0.05)
        assert properties["heading_deg"] == pytest.approx(math.degrees(math.atan2(east, north)) % 180, abs=0.5)


def test_a_box_on_the_antimeridian_is_cut_in_two(detect):
    result = detect(planted([box(200, 100, 80, 20, 0)]))
    (feature,) = result.to_geojson("EPSG:4326", Affine(1e-5, 0, 179.9981, 0, -1e-5, 0))["features"]
    west, east = shapely.geometry.shape(feature["geometry"]).geoms
    assert west.bounds == pytest.approx((179.9997, -0.0011, 180, -0.0009), abs=1e-8)
    assert east.bounds == pytest.approx((-180, -0.0011, -179.9995, -0.0009), abs=1e-8)
    assert west.exterior.is_ccw and east.exterior.is_ccw
    assert feature["properties"]["length_m"] == pytest.approx(80 * 1.1132, abs=0.01)


@pytest.mark.parametrize("name", ["a.b.png", "a.jpg", "a.tif"])
def test_a_world_file_and_aux_xml_count(detect, tmp_path, name):
    values = planted([box(100, 100, 80, 16, 0)], 256, 256)
    path = tmp_path / name
    Image.fromarray(values).save(path, quality=100)
    assert (detect(path).georeference, detect(path).georeference_fault) == (None, None)
    world = {".png": ".pgw", ".jpg": ".wld", ".tif": ".tfw"}[path.suffix]
    path.with_suffix(world).write_text("0.5\n0\n0\n-0.5\n595000.25\n5750999.75\n")
    with pytest.raises(UserError, match="no coordinate system"):
        detect(path).to_geojson()
    (tmp_path / f"{name}.aux.xml").write_text("<PAMDataset><SRS>EPSG:32631</SRS></PAMDataset>")
    assert detect(path).to_geojson() == detect(values).to_geojson("EPSG:32631", UTM)


@pytest.mark.parametrize(
    ("profile", "fault"),
    [
        ({"crs": "EPSG:4326", "transform": UTM}, "off the Earth"),
        ({"crs": 'LOCAL_CS["site",UNIT["metre",1]]', "transform": UTM}, "no longitude and latitude"),
        ({"crs": "EPSG:32631", "gcps": control_points(swath)[:5]}, "not on one line"),
    ],
)
def test_a_faulty_georeference_costs_only_the_layer(detect, tmp_path, capfd, profile, fault):
    path = write(tmp_path / "a.tif", planted([box(100, 100, 80, 16, 0)]), **profile)
    predict_files(lambda: detect, [str(path)], tmp_path / "out", score_thr=0.25, tile=256)
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"warning: no GeoJSON for {path}: ") and fault in line
    assert sorted(file.name for file in (tmp_path / "out").glob("a*")) == ["a.jpg", "a.txt"]


def test_the_overview_of_a_large_scene_shows_the_boxes_in_place(detect, monkeypatch):
    monkeypatch.setattr("msyolo.inference.scanning._OVERVIEW_SIDE", 600)
    result = detect(planted([box(1500, 300, 90, 60, 0)], 1800, 500))
    picture = np.asarray(result.draw()).astype(int)
    assert picture.shape == (167, 600, 3) and (picture[:, :440] == 40).all() and (picture[100, 500] == 255).all()
    assert np.ptp(picture[100, 484:487], axis=-1).max() > 100  # the coloured left side


def test_many_inputs_into_one_folder(detect, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["x/a.tif", "x/deep/A.png", "y/a.tif", "y/[1].tif"]
    for count, name in enumerate(names):
        ships = [box(100, 50 + 40 * row, 80, 20, 0) for row in range(count)]
        write(tmp_path / name, planted(ships), **({"crs": "EPSG:32631", "transform": UTM} if "/a" in name else {}))
    (tmp_path / "x/broken.tif").write_bytes((tmp_path / "x/a.tif").read_bytes()[:200_000])
    (tmp_path / "x/._a.tif").write_text("from macOS")
    (tmp_path / "x/out").mkdir()
    (tmp_path / "x/out/[1].txt").write_text("someone's labels")
    for _ in range(2):  # a second run replaces its own results, and does not read them
        with pytest.raises(UserError, match="2 of 6 inputs"):
            predict_files(
                lambda: detect, ["x", "y/a*", "y/[1].tif", "z", "./x/a.tif"], "x/out", score_thr=0.25, tile=256
            )
        lines = [line.split(": ") for line in capsys.readouterr().err.splitlines()]
        assert [line[1] for line in lines if line[0] != "note"] == ["z", "x/broken.tif"]
        counts = {file.stem: len(file.read_text().splitlines()) for file in (tmp_path / "x/out").glob("*.txt")}
        assert counts == {"a": 0, "A-2": 1, "a-3": 2, "[1]-2": 3, "[1]": 1}
    *corners, name, score = (tmp_path / "x/out/A-2.txt").read_text().split()
    assert shapely.Polygon(np.reshape(corners, (4, 2)).astype(float)).bounds == (60, 40, 140, 60)
    assert (name, score) == ("oil-tanker", "0.5235")
    layers = {file.stem: json.loads(file.read_text())["features"] for file in (tmp_path / "x/out").glob("*.geojson")}
    assert {stem: len(features) for stem, features in layers.items()} == {"a": 0, "a-3": 2}


def test_a_folder_is_searched_through_links_but_not_for_earlier_results(detect, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "disk/a.png", planted([], 40, 40))
    (home := tmp_path / "home").mkdir()
    (home / "linked").symlink_to(tmp_path / "disk")
    (home / "loop").symlink_to(home)
    predict_files(lambda: detect, [str(home)], home / "first", score_thr=0.25)
    assert (home / "first/a.jpg").exists()
    assert find_inputs([str(home), "~/home/[fl]i*/*"])[:2] == ([home / "linked/a.png"], [])


def test_a_folder_that_cannot_be_listed_is_reported(detect, tmp_path, monkeypatch, capsys):
    def scandir(path, real=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    write(tmp_path / "locked/a.png", planted([], 40, 40))
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(UserError, match="1 of 1 inputs"):
        predict_files(lambda: detect, [str(tmp_path)], tmp_path / "out", score_thr=0.25)
    assert capsys.readouterr().err.startswith(f"skipped: {tmp_path / 'locked'}: ")


def test_results_beside_their_input_spare_it(detect, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.jpg")
    before = write(tmp_path / "a.tif", planted([]), crs="EPSG:32631", transform=UTM).rename(path).read_bytes()
    predict_files(lambda: detect, [str(tmp_path)], tmp_path, score_thr=0.25)
    assert path.read_bytes() == before and path.with_name(f"{path.stem}-2.geojson").exists()


def test_a_full_disk_leaves_nothing_half_written(detect, tmp_path, monkeypatch):
    def fail(self):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Result, "to_geojson", fail)
    path = write(tmp_path / "a.tif", planted([]), crs="EPSG:32631", transform=UTM)
    with pytest.raises(OSError, match="No space"):
        predict_files(lambda: detect, [str(path)], tmp_path / "out", score_thr=0.25)
    assert not list((tmp_path / "out").glob("[!.]*"))


@pytest.mark.parametrize("options", [{"score_thr": 25}, {"score_thr": math.nan}, {"tile": 4}, {"overlap": 255}])
def test_bad_options(detect, options):
    with pytest.raises(UserError, match="must be"):
        detect(planted([]), **options)


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's ogrinfo")
def test_ogrinfo_opens_the_layers_of_real_geotiffs(shared_data, tmp_path):
    predict_files(lambda: Detector(Everywhere(), INFO), [str(shared_data / "geotiff")], tmp_path, score_thr=0.25)
    for name in ("pan2", "ms2"):
        info = subprocess.check_output(["ogrinfo", "-so", "-al", tmp_path / f"{name}.geojson"], text=True)
        count = len((tmp_path / f"{name}.txt").read_text().splitlines())
        assert count and f"Feature Count: {count}\n" in info
        assert "Geometry: Polygon" in info and "Extent: (4.38" in info and "heading_deg: Real" in info


def test_two_predictions_into_one_folder_lose_nothing(detect, tmp_path):
    first, second = OutputFolder(tmp_path), OutputFolder(tmp_path)
    for count, (folder, source) in enumerate([(first, "x/a.png"), (second, "y/a.png"), (first, "z/a.png")], 1):
        folder.write(tmp_path / source, detect(planted([box(100, 50 + 40 * row, 80, 20, 0) for row in range(count)])))
    assert {file.stem: len(file.read_text().splitlines()) for file in tmp_path.glob("*.txt")} == {
        "a": 1,
        "a-2": 2,
        "a-3": 3,
    }


def test_an_object_under_two_classes_is_predicted_once_and_scored_twice():
    def both(images, score_thr):
        (found,) = Finder()(images, score_thr)
        return [Detections(found.polygons.repeat(2, 0), np.array([0.4, 0.6]), np.arange(2))]

    both.batch_pixels, both.padded = 1, Finder().padded
    detect, image = Detector(both, replace(INFO, classes=("ship", "boat"))), planted([box(90, 90, 80, 20, 0)], 200, 200)
    (scan,) = detect.scan([ArrayRaster(image)], detect.check(0.25), 0.25, None, False)
    assert (detect(image).labels.tolist(), scan.merged().labels.tolist()) == ([1], [1, 0])


def test_predicting_says_once_that_it_tiles_and_how_to_overrule_it(detect, tmp_path, capsys):
    paths = [str(write(tmp_path / f"{name}.tif", planted([]))) for name in "ab"]
    predict_files(lambda: detect, paths, tmp_path / "out", score_thr=0.25)
    (note,) = capsys.readouterr().err.splitlines()
    assert "over 384 px are read as 256 px tiles" in note and "--tile 0" in note
    detect(paths[0], tile=0)
    assert detect.backend.batches[-1].shape == (1, 600, 700, 3)
