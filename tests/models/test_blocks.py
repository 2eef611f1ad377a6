"""Blocks, levels, losses and heads that a config chooses."""

import pytest
import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import nn

from msyolo.checkpoint.building import load_model
from msyolo.engine import training
from msyolo.errors import UserError
from msyolo.export.function import YOLOFunction
from msyolo.inference.backends.choice import model_backend
from msyolo.models import YOLO11Neck, YOLOHead, YOLOOBBHead, YOLOv8Neck
from msyolo.models.detector import has_yolo_head, traces_safely
from msyolo.nn import Conv
from msyolo.registry import signature_of

BASELINE = "yolo11-n-obb_dior-r"
RESNET = {"_delete_": True, "type": "mmdet.ResNet", "depth": 18, "stem_channels": 4, "base_channels": 4}
FPN = {"_delete_": True, "type": "mmdet.FPN", "out_channels": 8, "num_outs": 6}
OBJECTS = torch.tensor([[0, 0, 30, 30, 24, 10, 0], [1, 1, 20, 34, 20, 30, 0], [0, -1, 0, 0, 1, 1, 0.0]])


@pytest.fixture
def register():
    names = []

    def register(kind):
        names.append(MODELS.register_module(module=kind).__name__)
        return {"type": kind.__name__}

    yield register
    for name in names:
        del MODELS.module_dict[name]


def test_the_papers_arguments_are_short_for_named_blocks(build):
    wtconv = {"type": "msyolo.C3k", "unit": {"type": "msyolo.Bottleneck", "second": {"type": "msyolo.WTConv"}}}
    mix = {"type": "msyolo.C3k", "unit": {"type": "msyolo.MixStructureBlock"}}
    places, lem = ("top_down_P4", "P3", "bottom_up_P4"), {"type": "msyolo.LEM"}
    siims = {name: {"type": "msyolo.C2SIIM"} for name in places}
    for paper, baseline, backbone, neck in [
        ("msyolo11-n_dior-r", BASELINE, {"units": {"P4": wtconv, "P5": wtconv}}, {"units": dict.fromkeys(places, mix)}),
        (
            "hwanet-n_nwpu",
            "yolov8-n_nwpu",
            {"downs": {"P3": lem, "P5": lem}},
            {"downs": {"P4": lem, "P5": lem}, "blocks": siims},
        ),
    ]:
        short, named, image = build(paper), build(baseline, backbone=backbone, neck=neck), torch.rand(2, 3, 64, 64)
        named.load_state_dict(short.state_dict())
        torch.testing.assert_close(named.extract_feat(image), short.extract_feat(image))


def test_openmmlabs_blocks_fit_every_kind_of_place_and_need_no_config_to_open(saved):
    whole, down = {"type": "ConvModule", "kernel_size": 1}, {"type": "ConvModule", "kernel_size": 2, "stride": 2}
    parts = {"units": {"P5": {"type": "ContextBlock", "ratio": 0.25}}, "blocks": {"P3": whole}, "downs": {"P4": down}}
    model, _ = load_model(saved(BASELINE, backbone=parts, neck=parts))
    stages, neck = model.backbone.stages, model.neck
    found = stages[3][1].units[0], neck.p5.units[0], stages[1][1], neck.p3, stages[2][0], neck.down_p3
    assert [type(each).__name__ for each in found] == ["ContextBlock"] * 2 + ["ConvModule"] * 4
    assert not traces_safely(model)  # so it runs in PyTorch unless asked otherwise
    image = torch.rand(1, 3, 64, 96)
    with torch.no_grad():
        expected = model.bbox_head.dense_forward(model.extract_feat(image))
        torch.testing.assert_close(YOLOFunction(model)(image, torch.tensor(-1)), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        ({"units": {"P6": {"type": "msyolo.SIIM"}}}, "units has 'P6'"),
        ({"units": {"P4": {"type": "Missing"}}}, "Missing is not registered"),
        ({"units": {"P4": "msyolo.SIIM"}}, "is written as dict"),
        ({"units": ["P4"]}, "a block for each place"),
        ({"units": {"P4": {"type": "msyolo.LEM"}}}, "out_channels"),
        ({"units": {"P4": {"type": "msyolo.SIIM"}}, "blocks": {"P4": {"type": "msyolo.Conv"}}}, "in both"),
        ({"downs": {"P5": {"type": "msyolo.Conv"}}}, "YOLO11Neck fails on a trial input"),
    ],
)
def test_a_misplaced_block_is_named(build, backbone, message):
    with pytest.raises(UserError, match=message):
        build(BASELINE, backbone=backbone)


@pytest.mark.parametrize("kind", [YOLO11Neck, YOLOv8Neck])
@pytest.mark.parametrize(("count", "last"), [(1, 5), (2, 5), (4, 5), (5, 6)])
def test_every_output_of_a_neck_sees_every_level(kind, count, last):
    neck = kind(in_channels=[8 + level for level in range(count)], last_level=last)
    maps = [torch.rand(2, 8 + level, 32 >> level, 32 >> level, requires_grad=True) for level in range(count)]
    for given, output, width in zip(maps, neck(maps), [32, 64, 128, 256, 256][last - count - 1 :], strict=False):
        assert output.shape == (2, width, *given.shape[2:])
        assert all(each.any() for each in torch.autograd.grad(output.square().sum(), maps, retain_graph=True))


@pytest.mark.parametrize("name", ["msyolo11-n_dior-r", "hwanet-n_nwpu"])
def test_a_stride_4_level_is_one_line_and_keeps_the_other_layers(build, name):
    three, four = build(name), build(name, backbone={"out_indices": (0, 1, 2, 3)})
    assert four.bbox_head.strides == (4, 8, 16, 32)
    four.neck.load_state_dict({**four.neck.state_dict(), **three.neck.state_dict()})


@pytest.mark.parametrize(
    ("neck", "strides"),
    [
        (FPN, (4, 8, 16, 32, 64, 128)),
        (
            [{"type": "mmdet.FPN", "out_channels": 8, "num_outs": 3, "start_level": 1}, {"type": "msyolo.YOLO11Neck"}],
            (8, 16, 32),
        ),
        (None, (4, 8, 16, 32)),
    ],
)
def test_strides_and_widths_come_from_the_real_maps(build, neck, strides):
    model = build(BASELINE, backbone={**RESNET, "in_channels": 5}, neck=neck)
    assert model.bbox_head.strides == strides
    assert not any(value.any() for key, value in model.state_dict().items() if key.endswith("num_batches_tracked"))
    assert all(
        each.isfinite()
        for each in model.bbox_head.loss(model.extract_feat(torch.rand(2, 5, 128, 128)), OBJECTS).values()
    )


def test_a_yolo_head_with_other_strides_is_refused(build):
    with pytest.raises(UserError, match=r"strides \[4, 8, 16\], but its maps have \[8, 16, 32\]"):
        build(BASELINE, bbox_head={"strides": (4, 8, 16)})


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("faster-rcnn-o", "rpn_head.anchor_generator.strides"),
        ("faster-rcnn-o", "roi_head.bbox_roi_extractor.featmap_strides"),
        ("oriented-reppoints", "bbox_head.point_strides"),
    ],
)
def test_a_stock_head_with_other_strides_stops_before_the_first_step(configs, scenes, tmp_path, name, key):
    config, options = configs / f"hybrids/msyolo11-n-{name}_dior-r.py", {f"model.{key}": [4, 8, 16]}
    with pytest.raises(UserError, match=rf"model\.{key.split('.')[0]}.* but its maps have \[8, 16, 32"):
        training.train(config, scenes, 64, 1, work_dir=tmp_path, cfg_options=options)


@pytest.mark.parametrize(
    ("kind", "losses"),
    [
        (YOLOHead, {"loss_cls": {"type": "mmdet.CrossEntropyLoss", "use_sigmoid": True, "loss_weight": 2}}),
        (YOLOHead, {"loss_bbox": {"type": "mmdet.CIoULoss", "loss_weight": 2}}),
        (YOLOOBBHead, {"loss_bbox": {"type": "msyolo.ProbIoULoss", "loss_weight": 2}}),
    ],
)
def test_a_registered_loss_of_the_same_formula_gives_the_same_term(kind, losses):
    ours, theirs, maps = kind(2, [16], strides=[8]), kind(2, [16], strides=[8], **losses), [torch.randn(2, 16, 8, 8)]
    theirs.load_state_dict(ours.state_dict())
    expected = ours.loss(maps, OBJECTS)
    expected["loss_cls" if "loss_cls" in losses else "loss_box"] *= 2
    torch.testing.assert_close(theirs.loss(maps, OBJECTS), expected, rtol=0.01, atol=0)


@pytest.mark.parametrize(
    "losses",
    [
        {"loss_cls": {"type": "mmdet.VarifocalLoss"}, "loss_bbox": {"type": "mmrotate.GDLoss", "loss_type": "kld"}},
        {"loss_cls": {"type": "mmdet.QualityFocalLoss"}, "loss_bbox": {"type": "msyolo.LogIoULoss"}},
    ],
)
@pytest.mark.parametrize("objects", [OBJECTS, OBJECTS[2:]])
def test_stock_losses_give_finite_gradients_with_and_without_objects(losses, objects):
    head = YOLOOBBHead(2, [16], strides=[8], **losses)
    sum(head.loss([torch.randn(2, 16, 8, 8)], objects).values()).backward()
    assert all(each.grad.isfinite().all() for each in head.parameters() if each.requires_grad)
    assert head.box_towers[0][-1].bias.grad.any() == (len(objects) > 1)


def test_a_step_with_four_levels_and_a_registered_loss_reads_no_value(build):
    head = {"loss_cls": {"type": "mmdet.VarifocalLoss"}, "loss_bbox": {"type": "msyolo.ProbIoULoss"}}
    model = build(BASELINE, backbone={"out_indices": (0, 1, 2, 3)}, bbox_head=head).to("meta")
    losses = model.bbox_head.loss(model.extract_feat(torch.empty(2, 3, 64, 64, device="meta")), OBJECTS.to("meta"))
    sum(losses.values()).backward()
    assert model.neck.p2.merge.conv.weight.grad.is_meta


def test_a_stock_assigner_is_refused_before_training():
    with pytest.raises(UserError, match="one image at a time"):
        YOLOHead(1, [16] * 3, train_cfg={"assigner": {"type": "mmdet.SimOTAAssigner"}})


def test_a_subclass_of_the_head_runs_in_openvino_with_its_own_towers(build, register):
    class Dilated(YOLOOBBHead):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.box_towers = nn.ModuleList(
                nn.Conv2d(each, 64, 3, padding=2, dilation=2) for each in kwargs["in_channels"]
            )

    model = build(BASELINE, bbox_head=register(Dilated)).train()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.constant_(layer.weight, 0.3)
    image = torch.rand(2, 3, 96, 128)
    with torch.no_grad():
        model.bbox_head(model.extract_feat(image))
        expected, _ = model.eval().bbox_head.dense_forward(model.extract_feat(image))
    backend = model_backend(model, "auto", "cpu", "float32")
    assert backend.runtime == "openvino" and model.collate()
    torch.testing.assert_close(torch.from_numpy(backend.network(image.numpy(), -1)[0]), expected, atol=0.05, rtol=0)
    assert not backend.network(image.numpy(), 1)[0].any()


@pytest.mark.parametrize("method", ["predict", "loss"])
def test_a_subclass_keeps_the_method_that_it_overrides(build, register, method):
    model = build(BASELINE, bbox_head=register(type("Own", (YOLOOBBHead,), {method: lambda *_: None})))
    assert (has_yolo_head(model), model.collate() is None) == (method == "loss",) * 2


@pytest.mark.parametrize("width", [4, 8])
def test_a_depthwise_conv_strides(width):
    conv, x = Conv(4, width, 3, stride=2, depthwise=True), torch.rand(1, 4, 9, 8)
    torch.testing.assert_close(conv.conv(x), F.conv2d(x, conv.conv.weight, padding=1, groups=4)[..., ::2, ::2])
    assert conv(x).shape == (1, width, 5, 4)


def test_a_users_annotation_may_name_what_only_a_type_checker_imports():
    def block(in_channels: OnlyForMypy):  # noqa: F821
        pass

    assert list(signature_of(block).parameters) == ["in_channels"]
