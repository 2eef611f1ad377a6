import pytest
import torch

from msyolo.errors import UserError
from msyolo.models import YOLO11Backbone, YOLO11Neck, YOLOv8Backbone, YOLOv8Neck
from msyolo.nn import count_parameters

DETECTORS = ["msyolo11-n_dior-r", "hwanet-n_nwpu", "hwanet-n-obb_dior-r", "yolo11-n_nwpu", "yolov8-n-obb_dior-r"]


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("yolo11-n-obb_dior-r", {}, 2_657_623),
        ("msyolo11-n_dior-r", {"neck": {"mix_blocks": ()}}, 2_590_423),
        ("msyolo11-n_dior-r", {"backbone": {"wtconv_stages": ()}}, 2_938_101),
        ("msyolo11-n_dior-r", {}, 2_870_901),
        ("msyolo11-n_dior-r", {"backbone": {"wtconv": {"basis": "sym8"}}}, 2_870_901),
        ("msyolo-plus-n_dior-r", {}, 2_335_311),
        ("yolov8-n-obb_dior-r", {}, 3_081_119),
        ("yolov8-n_nwpu", {}, 3_007_598),
        ("hwanet-n_nwpu", {"neck": {"siim_blocks": ()}}, 2_675_822),
        ("hwanet-n_nwpu", {}, 2_755_528),
        ("hwanet-n_nwpu", {"backbone": {"keep_hh": True}, "neck": {"keep_hh": True}}, 2_810_824),
    ],
)
def test_parameter_count(build, name, options, count):
    assert count_parameters(build(name, **options)) == count


@pytest.mark.parametrize("name", [*DETECTORS, "msyolo-plus-n_dior-r"])
def test_every_parameter_gets_a_gradient(build, labelled, name):
    model = build(name)
    # One object for each level, and enough positives for them to reach every level.
    model.bbox_head.assigner.topk = 1000
    boxes = torch.tensor([[20, 20, 24, 10, 0.3], [100, 100, 100, 90, 1.0]])
    sum(model.loss(torch.rand(2, 3, 160, 160), [labelled(boxes)] * 2).values()).backward()
    # A constant shift of the keys cancels in the softmax, and one before a BatchNorm in its mean.
    for key, parameter in model.named_parameters():
        if key != "bbox_head.bins":
            assert parameter.grad.isfinite().all(), key
            assert parameter.grad.any() or key.endswith("bias"), key


@pytest.mark.parametrize("name", DETECTORS[:2])
def test_a_batch_with_no_objects_still_reaches_every_parameter(build, labelled, name):
    model = build(name)
    losses = model.loss(torch.rand(2, 3, 64, 64), [labelled(torch.zeros(0, 8))] * 2)
    sum(losses.values()).backward()
    assert losses["loss_cls"] > 0 and losses["loss_box"] == 0
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.requires_grad)


@pytest.mark.parametrize("name", DETECTORS[:2])
def test_inputs_are_padded_and_odd_maps_work(build, name):
    model = build(name).eval()
    batch = model.data_preprocessor({"inputs": [torch.zeros(3, 790, 70)], "data_samples": None})
    with torch.no_grad():
        maps = model.extract_feat(batch["inputs"])
    assert [x.shape[2:] for x in maps] == [(100, 12), (50, 6), (25, 3)]
    assert all(x.is_contiguous(memory_format=torch.channels_last) for x in maps)


@pytest.mark.parametrize("scale", "nsmlx")
@pytest.mark.parametrize("family", ["msyolo", "hwanet"])
def test_a_backbone_fits_the_neck_of_its_scale(family, scale):
    if family == "msyolo":
        backbone, neck = YOLO11Backbone(scale, wtconv_stages=["P2", "P5"]), YOLO11Neck(scale, mix_blocks=["P3"])
    else:
        backbone, neck = YOLOv8Backbone(scale, lem_stages=["P2"]), YOLOv8Neck(scale, lem=True, siim_blocks=["P3"])
    with torch.no_grad():
        maps = backbone.eval()(torch.rand(1, 3, 64, 64))
        assert [x.shape[1] for x in neck.eval()(maps)] == neck.out_channels
    assert [(x.shape[1], 64 // x.shape[2]) for x in maps] == list(
        zip(backbone.out_channels, backbone.strides, strict=True)
    )


def test_the_head_follows_the_backbones_strides(build):
    assert build("yolov8-n_nwpu", backbone={"out_indices": (0, 1, 2)}).bbox_head.strides == (4, 8, 16)


def test_frozen_stages_norm_eval_and_out_indices():
    backbone = YOLOv8Backbone(out_indices=(0, 2), frozen_stages=1).train()
    assert [x.shape[1:] for x in backbone(torch.rand(2, 3, 64, 64))] == [(32, 16, 16), (128, 4, 4)]
    for part, learns in zip([backbone.stem, *backbone.stages], [False, False, True, True], strict=True):
        assert {parameter.requires_grad for parameter in part.parameters()} == {part.training} == {learns}
    norms = [
        each for each in YOLO11Backbone(norm_eval=True).train().modules() if isinstance(each, torch.nn.BatchNorm2d)
    ]
    assert norms and not any(each.training for each in norms)


@pytest.mark.parametrize("arguments", [{"scale": "nano"}, {"wtconv_stages": "P4"}, {"out_indices": [4]}])
def test_a_misspelt_argument_is_named(arguments):
    with pytest.raises(UserError, match=next(iter(arguments))):
        YOLO11Backbone(**arguments)
