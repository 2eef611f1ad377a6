"""tools/predict.py and tools/explain.py, on a real model."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import rasterio
import torch
from matplotlib.figure import Figure
from mmengine import Config
from PIL import Image

from msyolo.analysis import explain as figures
from msyolo.checkpoint.building import build_model
from msyolo.checkpoint.file import describe
from msyolo.structures import ModelInfo


@pytest.fixture(scope="module")
def checkpoint(configs, tmp_path_factory):
    cfg = Config.fromfile(configs / "msyolo/msyolo11-n_ssdd.py")
    meta = describe(Config({"model": cfg.model}), ModelInfo(("ship",), 64, 64))
    path = tmp_path_factory.mktemp("run") / "last.pth"
    torch.save({"state_dict": build_model(cfg).state_dict(), "meta": meta}, path)
    return path


@pytest.fixture
def run(run_tool, checkpoint, tmp_path, monkeypatch):
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 5e6)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 110, 64, 4, dtype="uint16", **place) as file:
        file.write(np.random.randint(1, 2048, (4, 64, 110), np.uint16))
    monkeypatch.chdir(tmp_path)
    return lambda tool, arguments: run_tool(tool, checkpoint, *arguments.split())


def test_predict_goes_on_past_a_bad_file_and_then_fails(run, capsys):
    Path("0.tif").write_text("no image")
    with pytest.raises(SystemExit, match="error: 1 of 2 inputs could not be read"):
        run("predict", "*.tif --out out --bands 4 3 2 --score-thr 0 --runtime torch --precision float32")
    count = len(Path("out/a.txt").read_text().splitlines())
    assert count and capsys.readouterr().out == f"a.tif: {count} found -> out/a.jpg, out/a.txt, out/a.geojson\n"


def test_predict_takes_formats_a_layer_and_an_area(run, gis, capsys):
    gis.layer(Path("port.gpkg"), gis.boxes((0, 0, 100, 128)), name=["port"])
    run("predict", "a.tif --out out --format GPKG csv --layer ships --aoi port.gpkg --score-thr 0 --runtime torch")
    assert capsys.readouterr().out.endswith("Wrote out/ships.gpkg\nWrote out/ships.csv\n")
    centres = np.loadtxt("out/ships.csv", delimiter=",", skiprows=1, usecols=(2, 4, 6, 8)).mean(1)
    assert len(centres) and centres.max() < 50.01


def test_predict_passes_on_how_to_run_the_model(run, monkeypatch):
    monkeypatch.setattr("msyolo.inference.detector.Detector.load", load := Mock(side_effect=SystemExit))
    with pytest.raises(SystemExit):
        run("predict", "a.tif --out out --imgsz 64 --runtime openvino --device cpu --precision float32")
    assert load.call_args.args[1:] == (64, "openvino", "cpu", "float32", None)


def test_explain_pads_a_small_image_for_a_model_of_tiles(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "subbands_figure", drawn := Mock(return_value=Figure((1, 1))))
    monkeypatch.setattr(figures, "field_figure", drawn)
    Image.new("L", (250, 125), 200).save(tmp_path / "a.png")
    figures.explain(saved("yolov8-n_nwpu"), tmp_path / "a.png", tmp_path)
    expected = np.full((96, 96, 3), 114)
    expected[:24, :48] = 200
    np.testing.assert_array_equal(drawn.call_args.args[1], expected)


def test_explain_draws_both_figures(run):
    run("explain", "a.tif --out out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["receptive_field.png", "subbands.png"]
    assert all(np.std(Image.open(path).convert("L")) > 20 for path in Path("out").iterdir())


def test_explain_refuses_bands_that_the_model_does_not_take(run):
    with pytest.raises(SystemExit, match="takes one band or three"):
        run("explain", "a.tif --out out --bands 1 2 3 4")
