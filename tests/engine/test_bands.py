"""Any number of bands, at any depth, from training to every way of predicting."""

import numpy as np
import pytest
import torch
from mmengine import Config
from safetensors.torch import save_file
from torchvision.models import resnet18

from msyolo import Detector
from msyolo.checkpoint.building import load_model
from msyolo.engine import testing, training
from msyolo.engine.plan import plan_training
from msyolo.engine.runner import Runner
from msyolo.errors import UserError
from msyolo.export.writing import export
from msyolo.formats import read_dataset
from msyolo.imagery.images import open_image
from msyolo.inference.backends.device import DeviceBackend
from msyolo.inference.files import predict_files
from msyolo.nn.stems import adapted
from msyolo.tiling.writing import write_tileset

BOXES = [(x, y, x + 14, y + 8) for x in range(8, 160, 32) for y in (10, 40)]
OPTIONS = {"model.test_cfg.score_thr": 0, "model.test_cfg.nms_pre": 8}


def pixels(bands, seed=0):
    """The objects show only in the last band."""
    values = np.random.default_rng(seed).integers(500, 900, (64, 160, bands)).astype(np.uint16)
    for x1, y1, x2, y2 in BOXES:
        values[y1:y2, x1:x2, -1] = 3000
    return values


def dataset(gis, root, bands, convert=lambda values: values):
    for seed, split in enumerate(("train", "test")):
        gis.scene(root / split / f"{split}.tif", convert(pixels(bands, seed)))
        gis.layer(root / split / f"{split}.geojson", gis.boxes(*BOXES), class_=["hut"] * len(BOXES))
    return root


@pytest.fixture(scope="module")
def run(gis, tiny, tmp_path_factory):
    root = tmp_path_factory.mktemp("bands")
    data = dataset(gis, root / "data", 5)
    return data, training.train(tiny, data, 48, 1, work_dir=root / "run", amp=False, tile=64, cfg_options=OPTIONS)


def test_every_band_and_one_stretch_reach_testing_and_every_backend(run, tiny, tmp_path, capsys):
    data, checkpoint = run
    detector, image = Detector.load(checkpoint, runtime="torch"), data / "test/test.tif"
    assert detector.info.bands == (1, 2, 3, 4, 5)
    np.testing.assert_allclose(detector.info.stretch, [502, 897] * 4 + [502, 3000], atol=2)
    expected = detector(image, 0)
    blind = pixels(5, 1)
    blind[..., 4] = 700
    assert not np.array_equal(detector(blind, 0).scores[:5], expected.scores[:5])
    export(checkpoint, tmp_path / "a.onnx")
    model, info = load_model(checkpoint)
    for other in (
        Detector.load(tmp_path / "a.onnx", runtime="onnxruntime"),
        Detector.load(tmp_path / "a.onnx", runtime="openvino", precision="float32"),
        Detector(DeviceBackend(model, torch.device("cpu"), "float32", graphs=False), info),
        Detector.load(checkpoint, runtime="torch", config=checkpoint.with_name("config.py")),
    ):
        np.testing.assert_allclose(other(pixels(5, 1), 0).scores[:5], expected.scores[:5], rtol=1e-3)
    assert testing.test(tiny, checkpoint, data, work_dir=tmp_path)["per_class"]["hut"]["objects"] == len(BOXES)
    assert "Bands used: 1 2 3 4 5 of 5; left out: none." in capsys.readouterr().out
    with pytest.raises(UserError, match="takes 5 bands"):
        detector(image, bands=[1, 2, 3])
    with pytest.raises(UserError, match="it has bands 1 to 3"):
        detector(pixels(3))


def test_the_network_gets_the_bands_in_their_order_in_training_and_prediction(run):
    model, info = load_model(run[1])
    with open_image(run[0] / "test/test.tif", info.bands, ("linear", 0, 3000)) as raster:
        image = raster.read()
    expected = np.moveaxis(pixels(5, 1), -1, 0)[None] / 3000
    tensor, preprocessor = torch.from_numpy(image).permute(2, 0, 1), model.data_preprocessor
    for given in (
        preprocessor({"inputs": [tensor]})["inputs"],
        preprocessor.normalise(tensor[None]),
        Detector.of(model, info).backend.preprocess(image[None]),
    ):
        np.testing.assert_allclose(given, expected, atol=0.51 / 255)


def test_a_patch_has_one_grey_alone_and_beside_bright_land_unless_overruled(run):
    detector, alone = Detector.load(run[1], runtime="torch"), pixels(5)
    beside = np.hstack([alone, np.full_like(alone, 9000)])
    np.testing.assert_array_equal(detector(beside).overview[:, :160], detector(alone).overview)
    np.testing.assert_allclose(detector(alone, stretch=[0, 2550]).overview, alone[..., 2::-1] / 10, atol=0.51)


def test_a_run_resumes_and_fine_tunes_with_its_own_stretch(run, tiny, gis, tmp_path):
    data, checkpoint = run
    info = load_model(checkpoint)[1]
    training.train(tiny, data, 48, 1, None, None, checkpoint.parent, True, False, tile=64, cfg_options=OPTIONS)
    for name, gain, kept in (("alike", 1.1, True), ("reflectance", 1e-4, False)):
        other = dataset(gis, tmp_path / name, 5, lambda values, gain=gain: values * gain)
        stretch = plan_training(tiny, other, weights=checkpoint).cfg.train_dataloader.dataset.stretch
        assert (tuple(stretch) == info.stretch) == kept


def test_a_stock_detector_adapts_its_pretrained_stem_and_unfreezes_it(configs, gis, tmp_path):
    save_file((source := resnet18()).state_dict(), tmp_path / "model.safetensors")
    options = {
        "model.backbone.depth": 18,
        "model.backbone.init_cfg.repo": str(tmp_path),
        "model.neck.in_channels": [64, 128, 256, 512],
        "model.bbox_head.stacked_convs": 1,
        "work_dir": str(tmp_path / "run"),
    }
    config = next(configs.glob("baselines/retinanet-o*dior-r.py"))
    plan = plan_training(config, dataset(gis, tmp_path / "data", 4), 64, bands=[4, 1], cfg_options=options)
    assert "Bands used: 4 1 of 4; left out: 2 3. --bands chooses others." in plan.notes
    runner = Runner.from_plan(plan)
    runner.model.init_weights()
    stem = runner.model.backbone.conv1.weight
    torch.testing.assert_close(stem.sum(1), source.conv1.weight.sum(1))
    batch = runner.model.data_preprocessor(next(iter(runner.train_dataloader)), True)
    sum(sum(each) for each in runner.model(**batch, mode="loss").values()).backward()
    assert stem.grad.abs().sum((0, 2, 3)).all()


def test_weights_for_other_bands_fill_the_stem(run, tiny, tmp_path):
    plan = plan_training(tiny, run[0], weights=run[1], bands=[5], cfg_options={"work_dir": str(tmp_path)})
    runner = Runner.from_plan(plan)
    runner.call_hook("before_run")
    runner.load_checkpoint(str(run[1]))
    before = load_model(run[1])[0].backbone.conv1.weight
    torch.testing.assert_close(runner.model.backbone.conv1.weight.sum(1), before.sum(1))


@pytest.mark.parametrize("channels", [2, 4, 13])
def test_an_adapted_stem_answers_grey_as_before(channels):
    weight, grey = torch.randn(4, 3, 3, 3), torch.rand(1, 1, 8, 8)
    after = torch.conv2d(grey.expand(1, channels, 8, 8), adapted(weight, channels))
    torch.testing.assert_close(after, torch.conv2d(grey.expand(1, 3, 8, 8), weight))


def test_a_backbone_of_fixed_width_leaves_bands_out_aloud(configs, run):
    config = next(configs.glob("baselines/rtmdet*dior-r.py"))
    assert "Bands used: 1 2 3 of 5; left out: 4 5. --bands chooses others." in plan_training(config, run[0]).notes
    with pytest.raises(UserError, match="CSPNeXt, give --bands one band or three"):
        plan_training(Config.fromfile(config), run[0], bands=[1, 2, 3, 4])


@pytest.mark.parametrize("stretch", [["bright"], [5, 1], [0, 1, 2], [0, float("inf")], [0, 1, 0, 1]])
def test_a_wrong_stretch_is_refused_before_training(tiny, run, stretch):
    with pytest.raises(UserError, match="stretch"):
        plan_training(tiny, run[0], stretch=stretch)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "complex64"])
def test_tiles_on_disk_keep_every_band_and_value_and_their_type(gis, tmp_path, dtype):
    def convert(values):
        return (values // 16).astype(dtype)

    write_tileset(read_dataset(dataset(gis, tmp_path / "data", 5, convert)), tmp_path / "tiles", 64)
    with open_image(tmp_path / "tiles/train/images/train__64__48___0.tif", range(1, 6)) as tile:
        np.testing.assert_array_equal(tile.layers()[0], convert(pixels(5))[:, 48:112])
        assert tile.dtype == dtype


def test_a_runs_config_measures_its_pixels_anew_on_other_data(gis, tiny, run, tmp_path):
    other, config = dataset(gis, tmp_path / "other", 6, lambda values: values * 10), run[1].with_name("config.py")
    fresh, again = (plan_training(each, other).cfg.train_dataloader.dataset for each in (tiny, config))
    assert (again.bands, again.stretch) == (fresh.bands, fresh.stretch) and len(again.bands) == 6
    (tmp_path / "own.py").write_text(f"_base_ = {str(config)!r}\ntrain_dataloader = dict(dataset=dict(bands=[2, 3]))")
    assert plan_training(tmp_path / "own.py", other).cfg.train_dataloader.dataset.bands == [2, 3]


def test_no_file_is_passed_over_silently(run, gis, tmp_path, capsys):
    data = dataset(gis, tmp_path / "data", 5)
    (data / "train/cube.hdf").touch()
    assert "cube.hdf" in " ".join(read_dataset(data).notes)
    predict_files(lambda: Detector.load(run[1], runtime="torch"), [str(data / "train")], tmp_path / "out", score_thr=1)
    assert "passed over (2): cube.hdf; train.geojson." in capsys.readouterr().err
