"""What `Detector` takes, what a `Result` does, and test-time augmentation."""

import io
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
import shapely
import torch
from PIL import Image
from rasterio.io import MemoryFile
from rasterio.windows import Window

from msyolo import Detector
from msyolo.errors import UserError
from msyolo.export.writing import export
from msyolo.inference.backends.base import Backend
from msyolo.inference.result import Result
from msyolo.inference.tta import VIEWS, fuse
from msyolo.structures import Detections, ModelInfo

BOXES = np.array([cv2.boxPoints(((40, 30), (44, 14), 25)), cv2.boxPoints(((120, 70), (30, 16), -50))])


class RedBlobs(Backend):
    """The rectangle around each red blob, with its brightness as the score."""

    runtime, precision = "torch", "float32"

    def preprocess(self, images):
        return images

    def network(self, inputs, score_thr):
        return inputs[..., -1]

    def postprocess(self, outputs, score_thr):
        return [self._blobs(red) for red in outputs]

    def _blobs(self, red):
        count, blobs = cv2.connectedComponents((red > 128).astype(np.uint8))
        masks = [blobs == blob for blob in range(1, count)]
        corners = [cv2.boxPoints(cv2.minAreaRect(np.argwhere(mask)[:, ::-1].astype(np.float32))) for mask in masks]
        scores = np.array([np.median(red[mask]) / 255 for mask in masks])
        return Detections(np.reshape(corners, (-1, 4, 2)) + 0.5, scores, np.zeros(len(masks), np.int64))


@pytest.fixture
def detector():
    return Detector(RedBlobs(), ModelInfo(("ship",), 160, 160))


@pytest.fixture
def pixels():
    pixels = np.full((100, 160, 3), 20, np.uint8)
    for box, red in zip(BOXES, (240, 200), strict=True):
        cv2.fillPoly(pixels, [box.round().astype(np.int32)], (red, 20, 20))
    return pixels


def same(found, expected):
    return len(found) == 2 and found.to_dota() == expected.to_dota() and (found.overview == expected.overview).all()


def test_every_kind_of_input_gives_the_same_result(detector, pixels):
    expected, tensor = detector(pixels), torch.from_numpy(pixels).permute(2, 0, 1)
    picture = Image.fromarray(pixels)
    inputs = [picture, picture.convert("RGBA"), picture.quantize(), tensor, (tensor / 255).requires_grad_()]
    assert [same(each, expected) for each in detector(inputs)] == [True] * 5
    assert [same(each, expected) for each in detector(torch.stack([tensor] * 2))] == [True] * 2
    assert detector([]) == []


def test_a_pillow_image_is_read_as_its_file_is(detector, pixels, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 100).save(tmp_path / "deep.png")
    for path in tmp_path.iterdir():
        with Image.open(path) as image:
            assert same(detector(image), detector(path))


def test_a_float_tensor_is_raw_only_for_a_model_with_a_stretch(detector, pixels):
    raw = torch.from_numpy(pixels).permute(2, 0, 1) * 10.0
    with pytest.raises(UserError, match="from 0 to 1"):
        detector(raw)
    with pytest.raises(UserError, match=r"\(bands, height, width\)"):
        detector(torch.from_numpy(pixels))
    assert same(Detector(RedBlobs(), replace(detector.info, stretch=(0, 2550)))(raw), detector(pixels))


@pytest.mark.parametrize("stretch", [np.array([0.0, 2550]), (np.uint16(0), np.float32(2550))])
def test_limits_and_bands_may_come_from_numpy(detector, pixels, stretch):
    assert same(detector(pixels * 10.0, stretch=stretch, bands=np.arange(1, 4)), detector(pixels))
    with pytest.raises(UserError, match="The stretch must be"):
        detector(pixels, stretch=[stretch, stretch])


def test_an_open_dataset_is_placed_as_its_file_is(detector, pixels, gis, tmp_path):
    gis.scene(path := tmp_path / "scene.tif", pixels)
    with rasterio.open(path) as opened, MemoryFile(path.read_bytes()) as memory, memory.open() as held:
        for dataset in (opened, held):
            assert detector(dataset).to_geojson() == detector(path).to_geojson()
        assert opened.read(1, window=Window(0, 0, 1, 1)) == 20  # it is still open
    with pytest.raises(UserError, match="is closed"):
        detector(opened)


@pytest.fixture
def result():
    boxes = np.array([[(0, 0), (30, 0), (30, 10), (0, 10)]]) + np.arange(12.0)[:, None, None]
    picture = np.zeros((1000, 2000, 3), np.uint8)
    return Result(boxes, np.linspace(0.9, 0.35, 12), np.arange(12) % 2, ("ship", "1e3 tank"), (4000, 2000), picture)


def test_a_result_is_sliced_filtered_and_iterated(result):
    assert [(each.name, round(each.score, 2)) for each in result[1:3]] == [("1e3 tank", 0.85), ("ship", 0.8)]
    assert (result[-1].polygon == result.polygons[11]).all() and result[np.int64(1)].label == 1
    assert result[[0, 2]].to_dota() == result.filter("Ship", 0.79).to_dota() == result[:3][::2].to_dota()
    assert len(result[result.scores > 0.62]) == 6 and len(result.filter([])) == len(result[[]]) == 0
    assert result[:1].draw().size == (2000, 1000)
    with pytest.raises(UserError, match="no class 'car'"):
        result.filter(["ship", "car"])


def test_a_result_prints_a_short_table_and_shows_a_picture(result):
    lines = str(result).splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("12 objects in 4000 x 2000 px", "and 2 more", 14)
    assert lines[3].split() == ["ship", "0.900", "15.0", "5.0", "30.0", "10.0"]
    assert repr(result[:0]) == "0 objects in 4000 x 2000 px"
    assert Image.open(io.BytesIO(result._repr_png_())).size == (1024, 512)


def iou(a, b):
    a, b = shapely.polygons(a), shapely.polygons(b)
    return shapely.area(a & b) / shapely.area(a | b)


@pytest.mark.parametrize("tile", [0, 128])
def test_all_eight_views_agree_on_each_object(detector, pixels, tile):
    assert len({view[1:] for view in VIEWS}) == 8
    found = detector(pixels, tta=True, tile=tile)
    assert np.allclose(found.scores, (240 / 255, 200 / 255), atol=0.01)
    assert iou(found.polygons, detector(pixels).polygons).min() > 0.95
    assert len(detector(np.full_like(pixels, 9), tta=True)) == 0


def test_a_stock_head_is_augmented_too(saved, pixels):
    found = Detector.load(saved("kld-r50_dior-r", test_cfg={"nms_pre": 20}))(pixels[:96, :96], 0, tta=True, tile=0)
    sides = np.diff(found.polygons[:, :3], axis=1)
    assert len(found) and np.allclose((sides[:, 0] * sides[:, 1]).sum(1), 0, atol=1e-3)


def test_fusion_weighs_corners_by_score_and_divides_by_all_views():
    box = np.array([(0, 0), (40, 0), (40, 20), (0, 20)], float)
    views = [
        Detections(np.stack([box, box + 100]), np.array([0.9, 0.6]), np.array([0, 0])),
        Detections(np.stack([np.roll(box + 2, 1, 0), box + 1, box]), np.array([0.3, 0.1, 0.3]), np.array([0, 0, 1])),
        Detections(np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, np.int64)),
    ]
    fused = fuse(views, rectangles=False)
    assert np.allclose(fused.scores, [0.4, 0.2, 0.1]) and fused.labels.tolist() == [0, 0, 1]
    assert np.allclose(fused.polygons, [box + 0.5, box + 100, box])


def test_an_export_and_a_cached_model_load_without_the_heavy_packages(tiny, scenes, tmp_path):
    from msyolo import train

    last = train(tiny, scenes, 96, 1, work_dir=tmp_path)
    export(last, tmp_path / "static.onnx", static=True)
    Detector.load(cached := "msyolo11-n_ssdd", runtime="onnxruntime")
    script = (
        "import sys, msyolo\n"
        "for path in sys.argv[1:]: msyolo.Detector.load(path, runtime='onnxruntime')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, cached, tmp_path / "static.onnx"], text=True
    ).split()
    assert not {"mmengine", "mmcv", "mmdet", "mmrotate", "torchvision", "pandas", "matplotlib"} & set(loaded)
    with pytest.raises(UserError, match="without --static"):
        Detector.load(tmp_path / "static.onnx", runtime="onnxruntime").augmented()
