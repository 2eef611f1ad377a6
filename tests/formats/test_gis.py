import json
import shutil
import sqlite3

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.control import GroundControlPoint

from msyolo.errors import UserError
from msyolo.formats import read_dataset, read_image
from msyolo.formats.writers.geojson import feature_collection
from msyolo.imagery.georeference import read_georeference
from msyolo.structures import Detections
from msyolo.tiling.cutting import cut_scene

PIXELS = np.full((100, 200, 1), 9, np.uint8)
QUADS = [[[10, 20], [50, 22], [49, 40], [11, 38]], [[150, 60], [180, 60], [180, 70], [150, 70]]]


def corners(polygons):
    return sorted(sorted(map(tuple, each)) for each in np.round(np.array(polygons, float), 1).tolist())


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32632"])
@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "all!船.gpkg", "Straße.shp"])
def test_any_layer_in_any_coordinate_system(gis, tmp_path, name, crs):
    gis.scene(tmp_path / "a.tif", PIXELS)
    gis.layer(written := tmp_path / name.replace("!", ""), QUADS, crs, Class=["船", "tug"], difficult=[0, 1])
    for given in (written.rename(tmp_path / name), tmp_path):
        data = read_dataset(given)
        (scene,) = data.samples
        assert corners(scene.polygons) == corners(QUADS) and scene.difficult.tolist() == [False, True]
        assert [data.classes[label] for label in scene.labels] == ["船", "tug"]


@pytest.mark.parametrize("kind", ["utm", "antimeridian", "control points"])
def test_our_own_results_read_back(tmp_path, kind):
    grid = [(x, y) for x in (0, 100, 200) for y in (0, 50, 100)]
    points = [GroundControlPoint(y, x, 5 + x / 1e4 + y * y / 1e7, 40 - y / 1e4) for x, y in grid]
    place = {
        "utm": {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0.1, 5e5, 0.1, -0.5, 5e6)},
        "antimeridian": {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 179.9835, 0, -1e-4, 10)},
        "control points": {"crs": "EPSG:4326", "gcps": points},
    }[kind]
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 200, 100, 1, dtype="uint8", **place) as file:
        file.write(PIXELS[..., 0], 1)
    found = Detections(np.array(QUADS, float), np.ones(2), np.zeros(2, int))
    layer = feature_collection(found, ["ship"], read_georeference(tmp_path / "a.tif"))
    (tmp_path / "a.geojson").write_text(json.dumps(layer))
    assert corners(read_dataset(tmp_path).samples[0].polygons) == corners(QUADS)


@pytest.mark.parametrize("area", ["a.area.shp", "area.geojson", "a.gpkg"])
def test_the_area_layer_says_what_was_labelled(gis, tmp_path, area):
    gis.scene(tmp_path / "a.tif", PIXELS)
    gis.scene(tmp_path / "b.tif", PIXELS)
    boxes = gis.boxes((10, 10, 20, 20), (90, 10, 110, 20), (150, 10, 160, 20))
    gis.layer(tmp_path / "a.gpkg", boxes, class_=["ship"] * 3)
    gis.layer(tmp_path / area, gis.boxes((-500, -500, 100, 50)), "EPSG:32631", "area" if "gpkg" in area else None)
    (scene,) = read_dataset(tmp_path).samples
    assert scene.area.equals(shapely.box(0, 0, 100, 50))
    assert corners(scene.polygons) == corners(boxes[:2]) and scene.difficult.tolist() == [False, True]


def test_one_layer_gives_shared_ground_to_one_scene_unless_features_name_theirs(gis, tmp_path):
    gis.scene(tmp_path / "train/a.tif", PIXELS)
    gis.scene(tmp_path / "test/b.tif", PIXELS, left=100)
    gis.layer(tmp_path / "labels.gpkg", QUADS, class_=[7, 7])
    (train,), _, (test,) = read_dataset(tmp_path).splits.values()
    assert corners(train.polygons) == corners(QUADS[:1]) and train.area.area == pytest.approx(100 * 100, abs=2)
    assert corners(test.polygons + np.array([100, 0])) == corners(QUADS[1:]) and test.area is None
    gis.layer(tmp_path / "labels.gpkg", QUADS, class_=[7, 7], image=["a.tif", "a.tif"])
    assert len(read_dataset(tmp_path).splits["train"][0].labels) == 2


def test_another_property_is_named_in_yaml(gis, tmp_path):
    gis.scene(tmp_path / "a.tif", PIXELS)
    gis.layer(tmp_path / "a.shp", QUADS, kind=["tug", "tug"])
    with pytest.raises(UserError, match="no property `class`, only: kind"):
        read_dataset(tmp_path)
    (tmp_path / "set.yaml").write_text("format: gis\nclass: kind\nall: {images: ., labels: a.shp}")
    assert read_dataset(tmp_path).classes == ("tug",)


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_a_layer_cannot_name_another_file(gis, tmp_path, suffix):
    root, other = tmp_path / "data", tmp_path / "other.gpkg"
    gis.scene(root / "a.tif", PIXELS)
    for path in (other, root / f"a{suffix}"):
        gis.layer(path, QUADS, class_=["tug", "tug"])
    if suffix == ".geojson":
        link = {"crs": {"type": "link", "properties": {"href": str(other)}}}
        path.write_text(json.dumps(json.loads(path.read_text()) | link))
        with pytest.raises(UserError, match="never followed"):
            read_dataset(root)
    if suffix == ".gpkg":
        sqlite3.connect(path).execute("CREATE VIEW v AS SELECT 1").connection.close()
        with pytest.raises(UserError, match="view or a virtual table"):
            read_dataset(root)
    source = f"<OGRVRTLayer name='other'><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>"
    path.write_text(f"<OGRVRTDataSource>{source}</OGRVRTDataSource>")
    with pytest.raises(UserError, match=r"cannot read|not a Shapefile"):
        read_dataset(root)


def test_dota_scenes_give_the_same_tiles_from_a_geopackage(gis, shared_data, tmp_path):
    text = read_dataset(shutil.copytree(shared_data / "dota", tmp_path / "text"))
    for scene in text.samples:
        gis.scene(tmp_path / f"gis/{scene.name}.tif", read_image(scene.image)[..., ::-1])
        fields = {"class_": [text.classes[each] for each in scene.labels], "difficult": scene.difficult}
        gis.layer(tmp_path / f"gis/{scene.name}.gpkg", scene.polygons, **fields)
    layers = read_dataset(tmp_path / "gis")
    assert layers.classes == text.classes and sum(len(each.labels) for each in layers.samples) == 600
    for split in ("train", "test", "all"):
        ours, theirs = ([t for each in data.split(split) for t in cut_scene(each, 512, 128)] for data in (layers, text))
        assert [tile.name for tile in ours] == [tile.name for tile in theirs]
        for one, other in zip(ours, theirs, strict=True):
            assert all(
                np.array_equal(vars(one)[key], vars(other)[key]) for key in ("polygons", "difficulties", "labels")
            )


def test_a_satellites_metadata_is_not_taken_for_labels(gis, tmp_path):
    gis.scene(tmp_path / "a.tif", PIXELS)
    (tmp_path / "a.XML").write_text("<isd><IMD/></isd>")
    with pytest.raises(UserError, match="expected <annotation>, found <isd>"):
        read_dataset(tmp_path)
    gis.layer(tmp_path / "a.geojson", QUADS, class_=["tug", "tug"])
    assert corners(read_dataset(tmp_path).samples[0].polygons) == corners(QUADS)


def test_splits_may_share_a_folder_of_layers(gis, tmp_path):
    for name in ("train/a", "val/b", "test/c"):
        gis.scene(tmp_path / f"{name}.tif", PIXELS)
    (tmp_path / "labels").mkdir()
    gis.layer(tmp_path / "labels/a.geojson", QUADS, class_=["tug", "tug"])
    gis.layer(tmp_path / "labels/b.geojson", QUADS[:1], class_=["tug"])
    data = read_dataset(tmp_path)
    assert [(sample.name, len(sample.labels)) for sample in data.samples] == [("a", 2), ("b", 1)]
    assert data.notes == ["The test split has no labels, so its images (1) are not trained on or scored."]


def test_a_scene_takes_only_its_labelled_ground_from_one_that_it_overlaps(gis, tmp_path):
    for name, area in {"train/a": (100, 0, 200, 100), "test/b": (0, 0, 100, 100)}.items():
        gis.scene(tmp_path / f"{name}.tif", PIXELS)
        gis.layer(tmp_path / f"{name}.area.gpkg", gis.boxes(area), "EPSG:32631")
    gis.layer(tmp_path / "labels.gpkg", QUADS, class_=[7, 7])
    (train,), _, (test,) = read_dataset(tmp_path).splits.values()
    assert (corners(test.polygons), corners(train.polygons)) == (corners(QUADS[:1]), corners(QUADS[1:]))


def test_one_scene_with_another_area_in_each_split_is_refused(gis, tmp_path):
    gis.scene(tmp_path / "a.tif", PIXELS)
    gis.layer(tmp_path / "a.gpkg", QUADS, class_=[7, 7])
    lines = ["format: gis"]
    for split, area in {"train": (100, 0, 200, 100), "val": (0, 0, 100, 100)}.items():
        gis.layer(tmp_path / f"{split}.gpkg", gis.boxes(area))
        lines.append(f"{split}: {{images: ., labels: a.gpkg, area: {split}.gpkg}}")
    (tmp_path / "set.yaml").write_text("\n".join(lines))
    with pytest.raises(UserError, match="several splits have this scene"):
        read_dataset(tmp_path / "set.yaml")
