"""The formats that prediction writes, the files that it spares, and the area of interest."""

import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import shapely.affinity
from PIL import Image
from pycocotools.coco import COCO

from msyolo import Detector
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.formats.classes import class_key
from msyolo.inference.files import find_inputs, predict_files
from msyolo.structures import Detections, ModelInfo

CLASSES = ("oil tanker", '=1+"船",x', "buoy")
PIXELS = np.full((200, 300, 1), 1, np.uint8)


def boxes(seed):
    """Turned boxes anywhere in `PIXELS` and over its edges. The seed 9 has none."""
    rng, count = np.random.default_rng(seed), 0 if seed == 9 else 12
    rows = rng.uniform((0, 0, 4, 4, 0), (300, 200, 60, 20, 180), (count, 5))
    shapes = [shapely.affinity.rotate(shapely.box(x - w, y - h, x + w, y + h), angle) for x, y, w, h, angle in rows]
    corners = np.reshape([each.exterior.coords[:4] for each in shapes], (-1, 4, 2))
    return Detections(corners, np.linspace(1, 0.3, count), np.arange(count) % 3)


class Model:
    """Finds the `boxes` whose seed is the image's grey, or else `fixed`, and counts its windows."""

    batch_pixels = 1

    def __init__(self, fixed=None):
        self.fixed, self.windows = fixed, 0

    def padded(self, image):
        return image

    def __call__(self, images, score_thr):
        self.windows += len(images)
        return [self.fixed or boxes(image[0, 0, 0]) for image in images]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(inputs, formats=None, out="out", model=None, classes=CLASSES, side=300, **options):
    detector = Detector(model or Model(), ModelInfo(classes, side, side, resize="none"))
    predict_files(lambda: detector, inputs.split(), out, formats=formats and formats.split(), score_thr=0.2, **options)


def files(folder="out"):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("[!.]*.*")}


def assert_reads_back(data, seeds):
    assert {sample.image.relative_to(Path.cwd()).as_posix() for sample in data.samples} == seeds.keys()
    for sample in data.samples:
        expected = boxes(seeds[sample.image.relative_to(Path.cwd()).as_posix()])
        assert [class_key(data.classes[i]) for i in sample.labels] == [class_key(CLASSES[i]) for i in expected.labels]
        apart = np.linalg.norm(sample.polygons[:, :, None] - expected.polygons[:, None], axis=-1)
        assert apart.min(1).max(initial=0) < 0.05


@pytest.mark.parametrize("name", ["dota", "geojson", "gpkg", "csv", "coco", "yolo", "labelme", "geojson+", "gpkg+"])
def test_each_format_reads_back(gis, name):
    """The scenes show the same ground, so in one layer only `image` tells them apart."""
    seeds = {"data/a.tif": 1, "data/船  b.c.tif": 2, "data/=c.tif": 3, "data/empty.tif": 9}
    if name == "yolo":
        seeds = {path.replace("data", "data/images"): seed for path, seed in seeds.items()}
    for path, seed in seeds.items():
        gis.scene(Path(path), PIXELS * seed)
    predict("data", name.rstrip("+"), "data", layer="ships" if "+" in name else None)
    if name == "csv":  # it has no line for an image with no object
        del seeds["data/empty.tif"]
    assert_reads_back(read_dataset("data"), seeds)


@pytest.mark.parametrize("name", ["gpkg", "geojson", "csv", "coco"])
def test_scenes_of_one_name_stay_apart_in_one_file(gis, name):
    seeds = {"data/train/a.tif": 1, "data/test/a.tif": 2}
    for path, seed in seeds.items():
        gis.scene(Path(path), PIXELS * seed)
    predict("data", name, "data", layer="ships")
    assert_reads_back(read_dataset("data"), seeds)


@pytest.mark.parametrize("name", ["gpkg", "geojson"])
@pytest.mark.parametrize(
    ("crs", "place"),
    [("EPSG:32631", (0.002, 0, 5e5, 0, -0.002, 5e6)), ("EPSG:4326", (1e-5, 0, 179.9985, 0, -1e-5, 10))],
    ids=["millimetres", "antimeridian"],
)
def test_layers_read_back_from_hard_places(name, crs, place):
    with rasterio.open("a.tif", "w", "GTiff", 300, 200, 1, crs, rasterio.Affine(*place), "uint8") as file:
        file.write(PIXELS[..., 0], 1)
    predict("a.tif", name, ".")
    assert_reads_back(read_dataset("."), {"a.tif": 1})


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's ogrinfo")
@pytest.mark.parametrize(("seed", "count"), [(2, 12), (9, 0)])
def test_ogrinfo_opens_the_vector_files(gis, seed, count):
    gis.scene(Path("a.tif"), PIXELS * seed)
    predict("a.tif", "gpkg geojson csv", layer="ships")
    for name in ("gpkg", "geojson", "csv"):
        info = subprocess.run(["ogrinfo", "-al", f"out/ships.{name}"], capture_output=True, text=True, check=True)
        assert not info.stderr and f"Feature Count: {count}\n" in info.stdout
        assert info.stdout.count("\n  POLYGON ((") == info.stdout.count("image (String) = a.tif") == count


def test_other_tools_find_what_they_need(gis):
    gis.scene(Path("in/a.tif"), PIXELS)
    Image.fromarray(PIXELS[..., 0] * 2).save("in/plain.png")
    predict("in", "coco labelme csv")
    coco, expected = COCO("out/detections.coco.json"), boxes(1).polygons
    own = coco.loadAnns(coco.getAnnIds(imgIds=1))
    np.testing.assert_allclose([a["bbox"] for a in own], np.hstack([expected.min(1), np.ptp(expected, 1)]), atol=0.02)
    np.testing.assert_allclose([a["area"] for a in own], shapely.area(shapely.polygons(expected)), rtol=0.01)
    assert json.loads(Path("out/a.json").read_text())["imagePath"] == "../in/a.tif"
    rows = list(csv.DictReader(Path("out/detections.csv").read_text("utf-8").splitlines()))
    assert rows[1]["class"] == f"'{CLASSES[1]}" and [bool(row["WKT"]) for row in rows] == [True] * 12 + [False] * 12


@pytest.mark.parametrize("name", ["jpg", "dota", "geojson", "gpkg", "csv", "coco", "yolo", "labelme"])
def test_a_corrected_result_is_never_replaced(gis, name):
    gis.scene(Path("a.tif"), PIXELS)
    predict("a.tif", name)
    first = files()
    predict("a.tif", name, model=Model(boxes(2)))
    (own,) = [path for path, content in files().items() if content != first[path]]
    Path("out", own).write_bytes(b"corrected")
    for _ in range(2):
        predict("a.tif", name)
        assert files()[own] == b"corrected" and len(files()) == len(first) + 1


def test_a_geopackage_that_a_gis_is_editing_is_spared(gis):
    gis.scene(Path("a.tif"), PIXELS)
    predict("a.tif", "gpkg")
    with closing(sqlite3.connect("out/a.gpkg")) as editor:
        editor.executescript("PRAGMA journal_mode = WAL; DELETE FROM detections WHERE fid > 5")
        predict("a.tif", "gpkg")
    assert [pyogrio.read_info(f"out/{stem}.gpkg")["features"] for stem in ("a", "a-2")] == [5, 12]


def test_the_users_labels_and_the_runs_inputs_are_spared(gis, folder):
    gis.scene(Path("a.tif"), PIXELS)
    folder({"out/A.gpkg": "drawn", "out/ships.csv": "typed"})
    predict("a.tif", "gpkg csv", layer="ships")
    predict("a.tif", "gpkg jpg geojson")
    before = files()
    assert before.keys() == {"A.gpkg", "ships.csv", "ships-2.csv", "ships-2.gpkg", "a-2.gpkg", "a-2.jpg", "a-2.geojson"}
    predict("a.tif", "geojson", aoi="out/a-2.geojson", model=Model(boxes(2)))
    predict("a.tif", "jpg", "more")
    picture = files("more")["a.jpg"]
    predict("a.tif more/a.jpg", "jpg", "more", model=Model(boxes(2)))
    assert before.items() < files().items() and files("more")["a.jpg"] == picture


def test_a_layer_replaces_only_that_of_the_same_scenes(gis):
    for name in "ab":
        gis.scene(Path(f"{name}.tif"), PIXELS)
    for inputs in ("a.tif b.tif", "a.tif", "b.tif a.tif"):
        predict(inputs, "gpkg", layer="ships")
    assert {name: pyogrio.read_info(f"out/{name}")["features"] for name in files()} == {
        "ships.gpkg": 24,
        "ships-2.gpkg": 12,
    }


def test_results_of_a_version_that_kept_no_digests_are_spared(gis, folder, tmp_path):
    gis.scene(Path("a.tif"), PIXELS)
    record = json.dumps([str(tmp_path.resolve() / "a.tif"), "a"]) + "\n"
    folder({"out/.inputs.jsonl": record, "out/a.txt": "perhaps corrected", "out/a.jpg": None})
    predict("a.tif")
    assert files()["a.txt"] == b"perhaps corrected" and find_inputs(["."])[0] == [Path("a.tif")]


def test_an_image_beside_its_labels_stays_an_input_and_a_picture_is_never_trained_on(folder):
    folder({"in/a.jpg": None})
    predict("in", "labelme", "in")
    assert files("in").keys() == {"a.jpg", "a.json"} and find_inputs(["in"])[0] == [Path("in/a.jpg")]
    Image.fromarray(PIXELS[..., 0]).save("b.jpg")
    predict("b.jpg", out="results")
    with pytest.raises(UserError, match=r"b\.jpg: this is a picture of results"):
        read_dataset("results")
    shutil.copy("b.jpg", "results")
    assert_reads_back(read_dataset("results"), {"results/b.jpg": 1})


def test_yolo_labels_are_not_mixed_with_others_of_another_numbering(gis, folder):
    gis.scene(Path("classes.tif"), PIXELS)
    predict("classes.tif", "yolo")
    assert files()["labels/classes.txt"].decode().splitlines() == list(CLASSES) and len(files()) == 2
    folder({"theirs/labels/train/b.txt": "0 .5 .5 .1 .1"})
    for out in ("out", "theirs"):
        with pytest.raises(UserError, match="number their classes otherwise"):
            predict("classes.tif", "yolo", out, classes=CLASSES[::-1])


def test_a_plain_image_is_not_left_out_of_a_layer_silently(gis, capsys):
    gis.scene(Path("a.tif"), PIXELS)
    Image.fromarray(PIXELS[..., 0]).save("b.png")
    predict("b.png", "gpkg dota")
    assert "no map layer for b.png" in capsys.readouterr().err and files().keys() == {"b.txt"}
    with pytest.raises(UserError, match="1 of 2 inputs"):
        predict("a.tif b.png", "gpkg", layer="ships")
    assert "b.png: the image has no georeference" in capsys.readouterr().err and "ships.gpkg" in files()


@pytest.mark.parametrize(("formats", "layer"), [("dota", "a"), ("gpkg", "../a"), ("gpkg", ""), ("gpkg", "a.gpkg")])
def test_bad_layers(formats, layer):
    with pytest.raises(UserError, match="--layer"):
        predict("a.tif", formats, layer=layer)


def test_a_hundredth_of_a_large_scene_costs_under_a_twentieth_of_its_windows(gis, monkeypatch):
    from msyolo.imagery.raster import Raster

    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6)}
    with rasterio.open(
        "a.tif", "w", "GTiff", 20_000, 20_000, 1, dtype="uint8", tiled=True, sparse_ok=True, **place
    ) as f:
        f.write(np.ones((1, 5000, 5000), np.uint8), window=((6000, 11_000), (6000, 11_000)))
    # It reaches just into a fifth row and column of windows, which is the worst place.
    gis.layer(Path("aoi.shp"), gis.boxes((7950, 7950, 9950, 9950)), "EPSG:3857", name=["port"])
    read, real = [], Raster.read_masked
    monkeypatch.setattr(Raster, "read_masked", lambda self, window: read.append(window) or real(self, window))
    model = Model(Detections(np.array(gis.boxes((500, 500, 520, 510)), float), np.ones(1), np.zeros(1, int)))
    predict("a.tif", "dota", model=model, side=1024, aoi="aoi.shp")
    assert model.windows == len(read) <= 25 < 0.05 * 26**2
    corners = np.loadtxt("out/a.txt", usecols=(0, 1)).tolist()
    assert sorted(corners) == [[x, y] for x in (8180, 8948, 9716) for y in (8180, 8948, 9716)]


def test_an_area_keeps_the_boxes_that_are_centred_in_it_and_passes_over_other_scenes(gis, capsys):
    gis.scene(Path("a.tif"), PIXELS)
    gis.scene(Path("b.tif"), PIXELS, left=5000)
    gis.layer(Path("aoi.gpkg"), gis.boxes((200, 0, 300, 200)), layer="ships", class_=["ship"])
    gis.layer(Path("aoi.gpkg"), gis.boxes((-50, -50, 150, 250)), layer="area", name=["port"])
    predict("a.tif b.tif", "dota", aoi="aoi.gpkg")
    expected = boxes(1).polygons[boxes(1).polygons.mean(1)[:, 0] < 150].reshape(-1, 8)
    np.testing.assert_allclose(np.loadtxt("out/a.txt", usecols=range(8), encoding="utf-8"), expected, atol=0.01)
    assert files().keys() == {"a.txt"} and "b.tif: outside the area" in capsys.readouterr().out
    with pytest.raises(UserError, match="lies on none of the inputs"):
        predict("b.tif", aoi="aoi.gpkg")


def test_bad_areas(gis, folder, capsys):
    point = {"geometry": {"type": "Point", "coordinates": [3, 45]}}
    folder({"a.png": None, "none.geojson": '{"features": []}', "point.geojson": json.dumps({"features": [point]})})
    gis.layer(Path("aoi.geojson"), gis.boxes((0, 0, 9, 9)), name=["port"])
    for name, error in {"no": "no file", "none": "no polygon", "point": ":1: a Point", "aoi": "1 of 1"}.items():
        with pytest.raises(UserError, match=error):
            predict("a.png", aoi=f"{name}.geojson")
    assert "a.png: the image has no georeference, so --aoi" in capsys.readouterr().err


def test_prediction_starts_without_the_libraries_of_maps_and_charts():
    code = "import sys, msyolo.inference.files; print({'pyogrio', 'pyproj', 'matplotlib', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_long_name_is_cut_between_letters(gis):
    gis.scene(Path("船" * 80 + ".tif"), PIXELS)
    predict("*.tif", "dota")
    assert list(files()) == ["船" * 66 + ".txt"]
