import itertools
import math
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from mmengine.dataset import ConcatDataset, RepeatDataset
from mmengine.registry import DefaultScope
from shapely import Polygon, box

from msyolo.datasets import FolderDataset, LoadSample, MosaicAffine, RandomHSV
from msyolo.datasets.mosaic import _visible_part
from msyolo.engine import MosaicSwitchHook
from msyolo.geometry import polygon_area, polygon_to_rbox, rbox_to_polygon

BARS = rbox_to_polygon(torch.tensor([[50, 40, 60, 16, 0.5], [140, 70, 50, 20, -1.1]])).numpy()


def write(root, name, polygons, size=(120, 200)):
    """A black image with a white shape on each label."""
    for folder in ("images", "labelTxt"):
        (root / folder).mkdir(exist_ok=True)
    image = np.zeros((*size, 3), np.uint8)
    for polygon in polygons:
        cv2.fillPoly(image, [np.rint((polygon - 0.5) * 16).astype(np.int32)], (255,) * 3, shift=4)
    cv2.imwrite(str(root / "images" / f"{name}.png"), image)
    (root / "labelTxt" / f"{name}.txt").write_text("".join(" ".join(map(str, p.flat)) + " Ship 0\n" for p in polygons))


def dataset(root, *pipeline, **arguments):
    with DefaultScope.overwrite_default_scope("mmrotate"):
        return FolderDataset(str(root), "all", pipeline=list(pipeline), **arguments)


@pytest.mark.parametrize("mosaic", [0, 1])
@pytest.mark.parametrize("degrees", [0, 180])
@pytest.mark.parametrize("layout", [{}, {"focus": 0.75, "transpose": 0.5}])
def test_boxes_stay_rectangles_on_their_objects(tmp_path, mosaic, degrees, layout):
    write(tmp_path, "a", BARS)
    flip = {"type": "mmdet.RandomFlip", "prob": 0.75, "direction": ["horizontal", "vertical", "diagonal"]}
    warp = MosaicAffine(160, mosaic, degrees=degrees, min_visible=0.01, **layout)
    data = dataset(tmp_path, LoadSample(160), warp, flip)
    offsets = []
    for _ in range(25):
        sample = data[0]
        polygons = sample["gt_bboxes"].tensor.view(-1, 4, 2)
        rboxes = polygon_to_rbox(polygons)
        torch.testing.assert_close(polygon_area(polygons), rboxes[:, 2] * rboxes[:, 3], rtol=1e-3, atol=0.1)
        assert len(sample["gt_bboxes_labels"]) == len(polygons) and len(sample["mosaic_paths"]) == 1 + 3 * mosaic
        white, mask = sample["img"][..., 0] > 127, np.zeros((160, 160), np.uint8)
        for polygon in polygons.numpy():
            cv2.fillPoly(mask, [np.rint((polygon - 0.5) * 16).astype(np.int32)], 1, shift=4)
        assert (white != mask).sum() <= 0.2 * white.sum() + 20
        if mask.any():
            offsets.append(np.argwhere(white).mean(0) - np.argwhere(mask).mean(0))
    assert np.abs(np.median(offsets, 0)).max() < 0.25


@pytest.mark.parametrize("focus", [0, 0.75, 1])
def test_crops_keep_the_scale_and_hold_an_object_as_often_as_asked(tmp_path, focus):
    write(tmp_path, "a", [rbox_to_polygon(torch.tensor([500, 30, 20, 8, 0.3])).numpy()], (600, 600))
    data = dataset(tmp_path, LoadSample(600, 2), MosaicAffine(600, 0, scale=0, focus=focus, crop=64))
    crops = [data[0] for _ in range(200)]
    assert {crop["img"].shape for crop in crops} == {(64, 64, 3)}
    boxes = torch.cat([crop["gt_bboxes"].convert_to("rbox").tensor for crop in crops])
    whole = boxes[(boxes[:, 2] * boxes[:, 3] - 160).abs() < 0.1]
    assert len(whole) / 200 == pytest.approx(focus, abs=0.08)
    assert not focus or whole[:, 0].std() > 8  # so a model cannot learn to look at the middle


def test_transposing_and_flipping_give_every_orientation_until_the_flips_stop(tmp_path):
    write(tmp_path, "a", [rbox_to_polygon(torch.tensor([20, 10, 12, 6, 0.0])).numpy()], (64, 64))
    flip = {"type": "mmdet.RandomFlip", "prob": 0.75, "direction": ["horizontal", "vertical", "diagonal"]}
    data = dataset(tmp_path, LoadSample(), MosaicAffine(64, 0, scale=0, translate=0, focus=1, transpose=0.5), flip)

    def centres():
        return {tuple(data[0]["gt_bboxes"].centers[0].round().tolist()) for _ in range(80)}

    assert len(centres()) == 8
    data.start_epoch(-1, 0, mosaic=False, flips=False)
    assert centres() == {(20, 10), (10, 20)}


def test_a_cut_object_keeps_its_angle_and_shrinks_to_what_is_seen():
    whole = rbox_to_polygon(torch.tensor([5, 50, 60, 10, 0.5])).numpy()
    rectangle, share = _visible_part(whole, np.array([[0, 0], [100, 100]]))
    seen = Polygon(whole) & box(0, 0, 100, 100)
    assert share == pytest.approx(seen.area / 600, rel=1e-4)
    assert Polygon(rectangle).buffer(1e-3).contains(seen)
    length = 30 + 5 / math.cos(0.5) + 5 * math.tan(0.5)
    assert polygon_to_rbox(torch.tensor(rectangle)[None])[0, 2:].tolist() == pytest.approx([length, 10, 0.5], abs=1e-3)


def test_a_corner_outside_the_image_does_not_bend_the_box(tmp_path):
    polygon = rbox_to_polygon(torch.tensor([26, 50, 60, 16, 0.5])).numpy()
    assert polygon.min() < 0
    write(tmp_path, "a", [polygon], (100, 100))
    sample = dataset(tmp_path, LoadSample(100), MosaicAffine(100, 0, scale=0, translate=0))[0]
    rbox = polygon_to_rbox(sample["gt_bboxes"].tensor.view(-1, 4, 2))
    assert rbox.tolist() == [pytest.approx([26, 50, 60, 16, 0.5], abs=1e-2)]


def test_every_vertex_order_gives_the_same_corners(tmp_path):
    write(tmp_path, "a", [BARS[0][list(order)] for order in itertools.permutations(range(4))])
    corners = dataset(tmp_path, LoadSample())[0]["gt_bboxes"].tensor
    assert len(corners) == 24 and len(corners.unique(dim=0)) == 1


def test_background_images_stay_in(tmp_path):
    write(tmp_path, "a", [])
    write(tmp_path, "b", BARS)
    data = dataset(tmp_path, LoadSample(64), MosaicAffine(64, 0), metainfo={"classes": "ship"})
    assert len(data) == 2 and len(data[0]["gt_bboxes"]) == 0
    assert data.metainfo["classes"] == ("ship",)


def test_augmentation_follows_the_seed_and_the_epoch_in_lasting_workers(tmp_path):
    write(tmp_path, "a", BARS)
    data = dataset(tmp_path, LoadSample(64, cache_mb=1), MosaicAffine(64), RandomHSV())
    loader = torch.utils.data.DataLoader(data, num_workers=1, persistent_workers=True, collate_fn=list)

    def draw(*state):
        data.start_epoch(*state)
        [[sample]] = loader
        return sample["img"].tobytes(), len(sample["mosaic_paths"])

    first = draw(0, 0, True)
    assert first not in (draw(0, 1, True), draw(1, 0, True))
    assert draw(0, 0, False)[1] == 1
    assert draw(0, 0, True) == first


@pytest.mark.parametrize("wrap", [lambda data: RepeatDataset(data, 2), lambda data: ConcatDataset([data])])
def test_mosaic_is_switched_off_inside_a_wrapper(tmp_path, wrap):
    write(tmp_path, "a", BARS)
    data = wrap(dataset(tmp_path, LoadSample(64), MosaicAffine(64)))
    runner = SimpleNamespace(
        max_epochs=2, epoch=1, seed=0, train_loop=None, train_dataloader=SimpleNamespace(dataset=data), logger=Mock()
    )
    MosaicSwitchHook(share=0.5).before_train_epoch(runner)
    assert len(data[0]["mosaic_paths"]) == 1
    assert not np.array_equal(data[0]["img"], data[0]["img"])


def test_hsv_keeps_grey_grey_and_colours_near():
    image = np.array([[[90, 90, 90], [200, 40, 40]]], np.uint8)
    results = np.stack([RandomHSV()({"img": image})["img"][0] for _ in range(30)])
    assert np.ptp(results[:, 0], axis=1).max() == 0 and np.ptp(results[:, 0]) > 30
    assert (results[:, 1].argmax(1) == 0).all()


def test_gamma_bends_the_tones_both_ways_and_keeps_black_and_white():
    image = np.array([[[0], [64], [255]]], np.uint8).repeat(3, 2)
    black, grey, white = np.stack([RandomHSV(value=0, gamma=2)({"img": image})["img"][0, :, 0] for _ in range(200)]).T
    assert (black == 0).all() and (white == 255).all()
    assert (grey.min(), grey.max()) == pytest.approx((255 * 0.25**2, 255 * 0.25**0.5), abs=4)
