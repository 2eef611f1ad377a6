import json
import shutil

import numpy as np
import pytest
import shapely
from PIL import Image

from msyolo.errors import UserError
from msyolo.evaluation.reading import read_results
from msyolo.evaluation.report import write_report
from msyolo.evaluation.results import Results
from msyolo.formats import read_dataset
from msyolo.formats.writers.task1 import write_task1
from msyolo.scoring import Detections, Truth
from msyolo.viz.boxes import draw_detections

BOX = np.array([[[10.0, 10], [50, 10], [50, 30], [10, 30]]])


@pytest.fixture
def tool(run_tool, capsys):
    def tool(name, *arguments):
        run_tool(name, *arguments)
        return capsys.readouterr().out

    return tool


def write_labels_as_predictions(folder, dataset, samples):
    rows = ((each.name, each.polygons, np.random.uniform(0.5, 1, len(each.labels)), each.labels) for each in samples)
    write_task1(folder, dataset.classes, rows)


@pytest.mark.parametrize("options", [[], ["--overlap", 100, "--scales", 0.5, 1]])
def test_the_dota_scenes_split_and_merged_give_every_object_exactly_once(shared_data, tmp_path, tool, options):
    # With a split of their own, the scenes are not parted by area.
    shutil.copytree(shared_data / "dota", tmp_path / "dota/train")
    assert "2 scenes" in tool("split_scenes", tmp_path / "dota", "--out", tmp_path / "tiles", "--size", 512, *options)
    tiles = read_dataset(tmp_path / "tiles")
    write_labels_as_predictions(tmp_path / "found", tiles, tiles.samples)
    results, _ = read_results(tiles, tmp_path / "found", "all")
    assert results.names == ["P0706", "P1888"]
    for scene, found in zip(read_dataset(shared_data / "dota").samples, results.detections, strict=True):
        a, b = shapely.polygons(scene.polygons), shapely.polygons(found.polygons)
        i, j = shapely.STRtree(b).query(a)
        same = shapely.area(a[i] & b[j]) / shapely.area(a[i] | b[j]) > 0.9
        assert sorted(i[same]) == sorted(j[same]) == list(range(len(a))) and len(b) == len(a)
        assert np.array_equal(scene.labels[i[same]], found.labels[j[same]])


def test_evaluate_prints_every_protocol_or_only_json(scenes, tmp_path, tool):
    data = read_dataset(scenes)
    write_labels_as_predictions(tmp_path, data, data.samples)
    scores = json.loads(tool("evaluate", scenes, tmp_path, "--json"))
    assert scores["mAP50"] == scores["mAP50_voc07"] == 1 and "likely_cause" not in scores
    text = tool("evaluate", scenes, tmp_path)
    assert "test split, 3 images" in text and "outside the test split are left out (4 images)" in text
    assert "mAP50_voc07     1.000  VOC's matching" in text


def test_evaluate_names_the_cause_of_a_zero(scenes, tmp_path, tool):
    data = read_dataset(scenes)
    write_task1(tmp_path, data.classes, [(each.name, BOX / 96, [0.9], [0]) for each in data.samples])
    assert "The likely cause: the boxes are normalised" in tool("evaluate", scenes, tmp_path)
    write_labels_as_predictions(tmp_path, data, data.split("train"))
    with pytest.raises(UserError, match="No prediction is for an image of the test split"):
        read_results(data, tmp_path)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_report_takes_any_class_name_and_replaces_the_earlier_one(tmp_path):
    classes = ["$\\bad{$", "_hidden", "船" * 200]
    truths = [Truth(BOX, np.array([label]), np.array([False])) for label in range(3)]
    results = Results("abc", truths, [Detections(BOX, np.array([0.8]), np.array([0]))] * 3, classes)
    write_report(results, tmp_path, labelled=True)
    assert json.loads((tmp_path / "metrics.json").read_text())["per_class"][classes[0]]["AP50"] == 1
    for name in ("pr_curve", "f1_curve", "confusion_matrix"):
        with Image.open(tmp_path / f"{name}.png") as chart:
            assert np.ptp(np.asarray(chart)) > 200
    write_report(results, tmp_path, labelled=False)
    assert {path.name for path in tmp_path.iterdir()} == {"predictions", "submission.zip"}


@pytest.mark.parametrize(("count", "captions"), [(1, True), (100, False)])
def test_a_crowded_picture_has_a_legend_in_place_of_captions(count, captions):
    found = Detections(np.repeat(BOX + 300, count, 0), np.ones(count), np.zeros(count, int))
    pixels = np.asarray(draw_detections(np.zeros((512, 512, 3), np.uint8), found, ["ship"]))
    assert (pixels[290:307].any(), pixels[:100].any()) == (captions, not captions)


@pytest.mark.parametrize("name", ["1", "1.png", "test_1"])
def test_another_tool_may_name_an_image_by_a_stem_that_other_splits_repeat(tmp_path, name):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        Image.new("RGB", (64, 64)).save(tmp_path / split / "1.png")
        (tmp_path / split / "1.txt").write_text("10 10 50 10 50 30 10 30 ship")
    write_task1(tmp_path / "found", ["ship"], [(name, BOX, [0.9], [0])])
    assert read_results(read_dataset(tmp_path), tmp_path / "found")[0].scores["mAP50"] == 1


def test_classes_that_the_font_cannot_write_are_drawn_by_number():
    found = Detections(np.array([[[90.0, 90], [200, 90], [200, 150], [90, 150]]]), np.array([0.9]), np.array([0]))
    pictures = [draw_detections(np.zeros((512, 512, 3), np.uint8), found, [name]) for name in ("船", "class 0", "ship")]
    assert pictures[0] == pictures[1] != pictures[2]
