"""What is scored is what is run: `tools/test.py` and `Detector` find the same boxes."""

import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import Pad, Resize
from mmengine import Config
from mmengine.registry import TRANSFORMS

from msyolo import Detector
from msyolo.checkpoint.building import config_info
from msyolo.engine import testing, training
from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.formats.parsers.task1 import read_task1
from msyolo.imagery.scaling import network_input
from msyolo.scoring import Truth, score

LARGE = runpy.run_path(Path(__file__).parents[2] / "benchmarks/agreement.py")
SHIPPED = "msyolo11-n_ssdd"


@TRANSFORMS.register_module(force=True)
class Negative(BaseTransform):
    def transform(self, results):
        return {**results, "img": 255 - results["img"]}


@pytest.mark.parametrize(
    ("how", "side", "tile"), [("laid out", 900, None), ("enlarged", 1500, None), ("enlarged", 1500, 0)]
)
def test_on_large_images_of_ssdd_chips(configs, shared_data, tmp_path, capsys, how, side, tile):
    LARGE["write_large"](read_dataset(shared_data / "ssdd").split("test")[::39], tmp_path / "data", how, [side])
    tested = testing.test(configs / f"msyolo/{SHIPPED}.py", SHIPPED, tmp_path / "data", work_dir=tmp_path, tile=tile)
    detector, samples = Detector.load(SHIPPED, runtime="torch"), read_dataset(tmp_path / "data").split("test")
    found = [detector(each.image, 0.001, tile=tile) for each in samples]
    predicted = score(list(map(Truth.of, samples)), found, detector.classes)
    assert tested["mAP50_95"] == pytest.approx(predicted["mAP50_95"], abs=1e-3)
    assert tested["mAP50"] > 0.8 or (how, tile) == ("enlarged", None)
    assert ("--tile 0 scales images whole" in capsys.readouterr().out) == (tile is None)


@pytest.mark.parametrize("shape", [(300, 500), (500, 300), (333, 333), (90, 700)])
@pytest.mark.parametrize(("keep_ratio", "pad"), [(True, False), (True, True), (False, False)])
def test_a_stock_pipeline_resizes_as_mmdetection_does(shape, keep_ratio, pad):
    steps = [{"scale": (800, 512), "keep_ratio": keep_ratio}, {"size": (800, 512), "pad_val": {"img": (114,) * 3}}]
    pipeline = [
        {"type": kind, **step} for kind, step in zip(("mmdet.Resize", "mmdet.Pad")[: 1 + pad], steps, strict=False)
    ]
    info = config_info(Config({"model": {}, "test_dataloader": {"dataset": {"pipeline": pipeline}}}))
    image = np.random.randint(0, 256, (*shape, 3), np.uint8)
    expected = Resize(**steps[0])({"img": image})
    expected = Pad(**steps[1])(expected) if pad else expected
    pixels, factors = network_input(image, info)
    np.testing.assert_array_equal(pixels, expected["img"])
    assert factors == pytest.approx(expected["scale_factor"])


def assert_agree(config, checkpoint, data, out, /, **arguments):
    testing.test(config, checkpoint, data, work_dir=out)
    detector, samples = Detector.load(checkpoint, runtime="torch", **arguments), read_dataset(data).split("test")
    tested, _ = read_task1(out / "predictions", detector.classes, [each.name for each in samples])
    for sample, (polygons, scores, _) in zip(samples, tested, strict=True):
        found = detector(sample.image, 0)
        assert len(found) and scores.max() == pytest.approx(found.scores[0], abs=1e-6)
        assert abs(found.polygons[:, None] - polygons).max((2, 3)).min(1).max() < 0.02


def test_a_head_of_mmrotates_under_a_stock_pipeline(configs, scenes, tmp_path):
    (tmp_path / "own.py").write_text(
        f"_base_ = {str(configs / 'hybrids/msyolo11-n-rtmdet-r_dior-r.py')!r}\n"
        "model = dict(test_cfg=dict(score_thr=0, nms_pre=8))\n"
        "test_dataloader = dict(dataset=dict(pipeline=[dict(type='mmdet.LoadImageFromFile'), "
        "dict(type='mmdet.Resize', scale=(800, 512), keep_ratio=True), dict(type='mmdet.PackDetInputs')]))"
    )
    checkpoint = training.train(tmp_path / "own.py", scenes, 100, 1, work_dir=tmp_path / "run", amp=False)
    assert Detector.load(checkpoint).to_input(np.zeros((96, 96, 3), np.uint8))[0].shape == (64, 64, 3)
    assert_agree(tmp_path / "own.py", checkpoint, scenes, tmp_path / "out")


def test_a_step_of_ones_own_runs_in_both_or_is_named(tiny, scenes, tmp_path):
    (tmp_path / "own.py").write_text(
        f"_base_ = {str(tiny)!r}\nmodel = dict(test_cfg=dict(score_thr=0, nms_pre=8))\n"
        "_base_.test_dataloader.dataset.pipeline.insert(2, dict(type='Negative'))"
    )
    checkpoint = training.train(tmp_path / "own.py", scenes, 48, 1, work_dir=tmp_path / "run", amp=False)
    with pytest.raises(UserError, match=r"step Negative.*--config"):
        Detector.load(checkpoint)
    pixels, factors = Detector.load(checkpoint, config=tmp_path / "own.py").to_input(np.zeros((96, 96, 3), np.uint8))
    assert (pixels == 255).all() and factors == (0.5, 0.5)
    assert_agree(tmp_path / "own.py", checkpoint, scenes, tmp_path / "out", config=tmp_path / "own.py")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_bands_and_stretch_of_training_are_those_of_prediction(tiny, scenes, tmp_path):
    for sample in read_dataset(scenes).samples:
        (folder := tmp_path / "data" / sample.image.parts[-3]).mkdir(parents=True, exist_ok=True)
        (folder / f"{sample.name}.txt").write_text(sample.label_file.read_text())
        grey = cv2.imread(sample.image, 0)
        with rasterio.open(folder / f"{sample.name}.tif", "w", "GTiff", 96, 96, 4, dtype="uint16") as file:
            file.write(np.stack([np.ones_like(grey)] * 3 + [grey]).astype(np.uint16) * 10)
    options = {
        "train_dataloader.dataset.stretch": [0, 2550],
        "model.test_cfg.score_thr": 0,
        "model.test_cfg.nms_pre": 8,
    }
    checkpoint = training.train(
        tiny, tmp_path / "data", 64, 1, work_dir=tmp_path / "run", amp=False, bands=[4], cfg_options=options
    )
    np.testing.assert_array_equal(
        Detector.load(checkpoint, runtime="torch")(folder / f"{sample.name}.tif").overview[..., 0], grey
    )
    assert_agree(tmp_path / "run/config.py", checkpoint, tmp_path / "data", tmp_path / "out")
