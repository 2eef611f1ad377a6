import functools
import json
import re
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
import torch
from mmdet.structures import DetDataSample

from msyolo import Detector
from msyolo.checkpoint.building import load_model
from msyolo.errors import UserError
from msyolo.evaluation.metric import to_detections
from msyolo.export import writing as exporting
from msyolo.export.offline import import_onnxruntime
from msyolo.export.onnx_file import read_export
from msyolo.imagery.raster import ArrayRaster
from msyolo.inference.backends import runtimes
from msyolo.inference.backends.device import DeviceBackend
from msyolo.tiling.rule import Tiling

UNSUPPRESSED = {"test_cfg": {"nms": {"iou_threshold": 1.0}}}


def picture(height, width):
    return np.random.default_rng(height + width).integers(0, 256, (height, width, 3), np.uint8)


def detect(detector, images, score_thr):
    """Each BGR image scaled whole, in one stream."""
    rasters = (ArrayRaster(image[..., ::-1]) for image in images)
    return [scan.merged() for scan in detector.scan(rasters, Tiling.of(detector.info, 0), score_thr, None, False)]


def as_in_openmmlab(model, image):
    """What OpenMMLab's own `test_step` finds in an image that needs no scaling."""
    shape = image.shape[:2]
    sample = DetDataSample(metainfo={"img_shape": shape, "ori_shape": shape, "scale_factor": (1.0, 1.0)})
    with torch.no_grad():
        (result,) = model.test_step({"inputs": [torch.from_numpy(image).permute(2, 0, 1)], "data_samples": [sample]})
    return to_detections(result.pred_instances)


def assert_same(found, expected, scale=1):
    """Near ties may swap, so each expected detection is looked up among those found."""
    assert len(found.scores) == len(expected.scores) > 0
    gaps = abs(found.polygons[None] / scale - expected.polygons[:, None]).max((2, 3))
    gaps += found.labels[None] != expected.labels[:, None]
    assert gaps.min(1).max() < 0.02
    np.testing.assert_allclose(found.scores[gaps.argmin(1)], expected.scores, rtol=5e-3, atol=1e-6)


@pytest.fixture(scope="module", params=["msyolo11-n_dior-r", "hwanet-n_nwpu"])
def trained(request, saved):
    """A checkpoint, its model, and its export."""
    checkpoint = saved(request.param, **UNSUPPRESSED)
    exporting.export(checkpoint, checkpoint.with_name("model.onnx"))
    model = load_model(checkpoint)[0]
    model.bbox_head.test_cfg["score_thr"] = 0
    return checkpoint, model, checkpoint.with_name("model.onnx")


@pytest.fixture(scope="module")
def plain(saved):
    return saved("yolov8-n_nwpu", **UNSUPPRESSED)


@pytest.mark.parametrize("runtime", ["torch", "onnxruntime", "openvino"])
def test_every_runtime_finds_what_openmmlab_finds(trained, runtime, monkeypatch):
    checkpoint, model, export = trained
    monkeypatch.setattr(runtimes, "_FIXED_SHAPES", 0)
    detector = Detector.load(checkpoint if runtime == "torch" else export, runtime=runtime, precision="float32")
    assert (detector.backend.runtime, detector.info) == (runtime, load_model(checkpoint)[1])
    images = [picture(96, 96), picture(41, 96), picture(96, 70), picture(96, 96)[::-1].copy()]
    doubled = [image.repeat(2, 0).repeat(2, 1) for image in images]
    for index, found in enumerate(detect(detector, [*images, *doubled], 0)):
        assert_same(found, as_in_openmmlab(model, images[index % 4]), 1 + index // 4)
    assert detect(detector, images[:1], 1)[0].polygons.shape == (0, 4, 2)
    assert detect(detector, [], 0.5) == []


def test_the_default_for_a_checkpoint_is_openvino_with_few_builds(plain, monkeypatch):
    monkeypatch.setattr(runtimes, "_FIXED_SHAPES", 1)
    model, info = load_model(plain)
    detector = Detector.of(model, info, runtime="auto", device="cpu")
    assert detector.backend.runtime == "openvino"
    for image in (picture(96, 96), picture(20, 96), picture(96, 50)):
        scores = np.unique(detect(detector, [image], 0)[0].scores)[-40:]
        widest = np.diff(scores).argmax()
        threshold = model.bbox_head.test_cfg["score_thr"] = float(scores[widest : widest + 2].mean())
        assert_same(detect(detector, [image], threshold)[0], as_in_openmmlab(model, image))
    assert list(detector.backend._run._compiled) == [(1, 3, 96, 96), None]


def test_another_normalisation_and_colour_order(saved):
    preprocessor = {"mean": [100, 110, 120], "std": [250, 200, 220], "bgr_to_rgb": False, "pad_value": 0.3}
    model, info = load_model(saved("yolov8-n_nwpu", data_preprocessor=preprocessor, **UNSUPPRESSED))
    model.bbox_head.test_cfg["score_thr"] = 0
    image = picture(41, 96)
    assert_same(detect(Detector.of(model, info), [image], 0)[0], as_in_openmmlab(model, image))


@pytest.mark.parametrize("name", ["msyolo11-n-roi-transformer_dior-r", "hwanet-n-oriented-reppoints_dior-r"])
def test_mmrotate_heads_run_but_do_not_export(name, saved, tmp_path):
    few = {"nms_pre": 8, "max_per_img": 8}
    limits = {"rpn": few, "rcnn": {"score_thr": 0}} if "roi" in name else {**few, "score_thr": 0}
    checkpoint, image = saved(name, test_cfg=limits), picture(60, 96)
    model, info = load_model(checkpoint)
    detector = Detector.of(model, info, device="cpu")
    # Now both sides run channels-last and round alike. A point set's least rectangle can jump with the last digit.
    expected = as_in_openmmlab(model, image)
    assert_same(detect(detector, [image.repeat(2, 0).repeat(2, 1)], 0)[0], expected, 2)
    assert len(detect(detector, [image], 1)[0].scores) == 0
    with pytest.raises(UserError, match="only in torch"):
        Detector.of(model, info, runtime="openvino")
    with pytest.raises(UserError, match="no YOLO head"):
        exporting.export(checkpoint, tmp_path / "model.onnx")


@pytest.mark.parametrize("choice", [{"runtime": "tensorrt"}, {"precision": "int8"}, {"imgsz": 0}, {"device": "gpu"}])
def test_bad_choices(plain, choice):
    with pytest.raises(UserError, match=next(iter(choice))):
        Detector.load(plain, **choice)


def test_an_export_is_a_standard_graph_with_a_free_batch(trained):
    checkpoint, _, export = trained
    graph = onnx.load(export)
    onnx.checker.check_model(graph)
    assert [each.domain for each in graph.opset_import] == [""] and not graph.functions
    session = import_onnxruntime().InferenceSession(export)
    classes = torch.load(checkpoint)["meta"]["dataset_meta"]["classes"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(classes)
    images = np.random.rand(3, 3, 64, 96).astype(np.float32)
    together, alone = (session.run(None, {"images": batch}) for batch in (images, images[2:]))
    assert [each.shape for each in together] == [(3, 126, 5), (3, 126, 2)]
    np.testing.assert_allclose(together[1][2:], alone[1], atol=1e-5)


def test_the_manuals_example_finds_the_detectors_boxes(trained, configs, tmp_path, monkeypatch):
    (example,) = re.findall(r"```python\n(import json.*?)```", (configs.parent / "docs/export.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").symlink_to(trained[2])
    image = picture(82, 192)
    cv2.imwrite("image.png", image)
    exec(example.replace("0.25", "0.002"), names := {})
    (expected,) = detect(Detector.load("model.onnx", runtime="onnxruntime"), [image], 0.002)
    centres = np.array([box[:2] for _, _, box in names["found"]])
    assert abs(len(centres) - len(expected.scores)) <= 2 < len(centres)
    assert np.median(abs(centres[:, None] - expected.polygons.mean(1)).max(2).min(1)) < 0.02


def test_an_export_that_differs_leaves_the_old_file(plain, tmp_path, monkeypatch):
    def spoilt(function, side, to_onnx=exporting.to_onnx):
        function.model.bbox_head.bins.mul_(1.01)
        return to_onnx(function)

    monkeypatch.setattr(exporting, "to_onnx", spoilt)
    (tmp_path / "model.onnx").write_text("old")
    with pytest.raises(UserError, match="differ from PyTorch"):
        exporting.export(plain, tmp_path / "model.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(UserError, match=r"ends in \.onnx"):
        exporting.export(plain, tmp_path / "model.pt")


@pytest.mark.parametrize("trained", ["hwanet-n_nwpu"], indirect=True)
class TestOneExport:
    def test_damaged_and_foreign_files(self, trained, tmp_path):
        path = tmp_path / "bad.onnx"
        cases = [(trained[2].read_bytes()[:5000], "cut short"), (b"", "not written by")]
        for key, value in [("classes", '["one"]'), ("imgsz", "1000000"), ("pad_multiple", "0"), ("pad_rgb", "{")]:
            graph = onnx.load(trained[2])
            next(entry for entry in graph.metadata_props if entry.key == key).value = value
            cases.append((graph.SerializeToString(), "metadata"))
        for contents, message in cases:
            path.write_bytes(contents)
            with pytest.raises(UserError, match=message):
                Detector.load(path)
        with pytest.raises(UserError, match="give the checkpoint"):
            Detector.load(trained[2], runtime="torch")

    def test_it_loads_without_openmmlab_or_telemetry(self, trained):
        script = (
            "import os, sys; del os.environ['ORT_DISABLE_TELEMETRY']\n"
            "from msyolo import Detector\n"
            "for runtime in 'openvino', 'onnxruntime': Detector.load(sys.argv[1], None, runtime, None, 'float32')\n"
            "print(os.environ['ORT_DISABLE_TELEMETRY'], *(name for name, module in sys.modules.items() if module))"
        )
        words = subprocess.check_output([sys.executable, "-c", script, trained[2]], text=True).split()
        assert words[0] == "1" and "openvino" in words
        assert not {"mmengine", "mmcv", "mmdet", "mmrotate", "openvino_telemetry"} & set(words)

    def test_geometry_and_attention_are_marked_for_float32(self, trained):
        model = runtimes._OpenVino(read_export(trained[2])[0], "bfloat16", 1).model
        inner = [node for loop in runtimes._loops(model) for node in loop.get_function().get_ops()]
        marked, free = set(), set()
        for node in (*model.get_ops(), *inner):
            (marked if "precise_0" in node.get_rt_info() else free).add(node.get_type_name())
        assert {"Cos", "Sin", "Exp", "Softmax", "Loop", "ReduceMin"} <= marked - free
        assert "Convolution" not in marked

    @pytest.mark.parametrize(
        ("attention", "network", "chosen"),
        [(1.1, 1.11, "bfloat16"), (1.12, 1.11, "float32"), *((1.1, bad, "float32") for bad in (1.125, 1.7, np.nan))],
    )
    def test_bfloat16_is_chosen_only_if_it_holds(self, trained, monkeypatch, attention, network, chosen):
        def run(session, *inputs):
            rough = attention if len(inputs) == 4 else network
            return [np.full(3, 1.1 if session.precision == "float32" else rough, np.float32)]

        monkeypatch.setattr(runtimes, "_has_bfloat16", lambda: True)
        monkeypatch.setattr(runtimes, "cached", lambda make, *_: make())
        monkeypatch.setattr(runtimes._OpenVino, "__call__", run)
        assert Detector.load(trained[2]).backend.precision == chosen

    def test_the_trial_of_bfloat16_passes_float32_itself(self, trained, monkeypatch):
        real = runtimes._OpenVino
        monkeypatch.setattr(runtimes, "_OpenVino", functools.cache(lambda graph, *_: real(graph, "float32", 1)))
        assert runtimes._holds_in_bfloat16(read_export(trained[2])[0], 1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_openvinos_plug_in_and_its_signal_stack_outlive_every_session():
    script = (
        "import gc; from msyolo.export import attention; from msyolo.inference.backends import runtimes\n"
        "runtimes._has_bfloat16(); runtimes.open_graph(attention.attention_graph(), 'openvino', 'float32')\n"
        "gc.collect(); print('cpu_plugin' in open('/proc/self/maps').read())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_the_cuda_backend_finds_on_a_cpu_what_openmmlab_finds(trained):
    checkpoint, model, _ = trained
    detector = Detector(DeviceBackend(model, torch.device("cpu"), "auto", False), load_model(checkpoint)[1])
    images = [picture(70, 96), picture(96, 40), picture(90, 96)]  # the first and the last share a batch
    for found, image in zip(detect(detector, images, 0), images, strict=True):
        assert_same(found, as_in_openmmlab(model, image))


def test_a_static_export_has_fixed_shapes_and_no_branch(trained, run_tool, tmp_path):
    checkpoint, model, _ = trained
    run_tool("export", checkpoint, "--static", "--out", path := tmp_path / "static.onnx")
    graph = onnx.load(path).graph
    assert not {"NonZero", "Loop", "If"} & {node.op_type for node in graph.node}
    shapes = [[size.dim_value for size in each.type.tensor_type.shape.dim] for each in (*graph.input, *graph.output)]
    assert shapes == [[1, 3, 96, 96], [1, 189, 5], [1, 189, 2]]
    square, wide = detect(Detector.load(path, precision="float32"), [picture(96, 96), picture(40, 96)], 0)
    assert_same(square, as_in_openmmlab(model, picture(96, 96)))
    assert len(wide.scores) == len(square.scores)
    with pytest.raises(UserError, match="at most 96 px"):
        Detector.load(path, 128)
    fixed = Detector.load(path, runtime="onnxruntime")
    with pytest.raises(UserError, match="at most 96 px"):
        Detector(fixed.backend, replace(fixed.info, resize="none"))(picture(100, 120), tile=0)


def test_a_free_export_is_augmented_however_coarse_its_padding(saved, tmp_path):
    checkpoint = saved("yolov8-n_nwpu", data_preprocessor={"pad_size_divisor": 64})
    exporting.export(checkpoint, path := tmp_path / "model.onnx", imgsz=64)
    assert len(Detector.load(path, runtime="onnxruntime")(picture(64, 64), 0, tta=True, tile=0))
