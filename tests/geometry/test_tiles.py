import math

import numpy as np
import pytest
import shapely
import torch

from msyolo.errors import UserError
from msyolo.geometry import rbox_to_polygon
from msyolo.geometry.tiles import merge_tiles, tile_windows
from msyolo.scoring import Detections
from msyolo.tiling.cutting import cut_polygons

TWO = np.array([[0, 0, 256, 256], [192, 0, 448, 256]])


def corners(rboxes):
    return rbox_to_polygon(torch.tensor(np.reshape(rboxes, (-1, 5)), dtype=torch.float64)).numpy()


def seen(rboxes, window, rng=None):
    """What an ideal detector finds in a tile: the rectangle, at the object's angle, around its visible part."""
    polygons, scores = [], []
    for rbox, polygon in zip(rboxes, corners(rboxes), strict=True):
        part = shapely.Polygon(polygon) & shapely.box(*window)
        if part.area > 4:
            upright = shapely.affinity.rotate(part, -rbox[4], (0, 0), use_radians=True).envelope
            back = shapely.affinity.rotate(upright, rbox[4], (0, 0), use_radians=True)
            polygons.append(np.array(back.exterior.coords[:4]) - window[:2])
            scores.append(0.9 if rng is None else rng.uniform(0.3, 1))
    polygons = np.reshape(polygons, (-1, 4, 2))
    return Detections(
        polygons + (0 if rng is None else rng.normal(0, 0.2, polygons.shape)), np.array(scores), zeros(scores)
    )


def zeros(like):
    return np.zeros(len(like), int)


def tile(window, rboxes, scores, labels=0):
    return Detections(corners(rboxes) - window[:2], np.array(scores, float), zeros(scores) + labels)


def overlaps(a, b):
    a, b = shapely.polygons(a)[:, None], shapely.polygons(b)
    return shapely.area(a & b) / shapely.area(a | b)


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_the_image_and_overlap(seed):
    rng = np.random.default_rng(seed)
    width, height, size = rng.integers(1, 200, 3).tolist()
    overlap = int(rng.integers(0, size))
    windows = tile_windows(width, height, size, overlap)
    assert shapely.union_all(shapely.box(*windows.T)).equals(shapely.box(0, 0, width, height))
    assert (windows[:, 2:] - windows[:, :2] == np.minimum(size, [width, height])).all()
    assert len(np.unique(windows, axis=0)) == len(windows)
    assert all((np.diff(np.unique(starts)) <= size - overlap).all() for starts in windows[:, :2].T)


def test_an_overlap_as_large_as_the_tile_is_refused():
    with pytest.raises(UserError, match="less than the tile's side, 64 px, not 64"):
        tile_windows(100, 100, 64, 64)


@pytest.mark.parametrize("overlap", [32, 64, 160])
@pytest.mark.parametrize("centre", [(224, 128), (250, 250), (40_000, 230)])
def test_ten_ships_side_by_side_across_a_seam_are_ten_whole_ships(centre, overlap):
    step = 13 / math.sqrt(2)
    ships = [[centre[0] + i * step, centre[1] - i * step, 200, 12, math.pi / 4] for i in range(-5, 5)]
    windows = tile_windows(40_400, 600, 256, overlap)
    windows = windows[abs(windows[:, 0] - centre[0]) < 600]
    rng = np.random.default_rng(0)
    polygons, _, _ = merge_tiles(windows, [seen(ships, window, rng) for window in windows])
    assert len(polygons) == 10 and overlaps(polygons, corners(ships)).max(0).min() > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_every_object_comes_out_once_and_whole_at_one_scale_or_two(seed):
    rng = np.random.default_rng(seed)
    rboxes = rng.uniform([200, 200, 10, 6, -2], [800, 800, 380, 30, 2], (25, 5))
    windows = np.concatenate([tile_windows(1000, 1000, size, 48) for size in (200, 400)[: 1 + seed % 2]])
    polygons, _, _ = merge_tiles(windows, [seen(rboxes, window) for window in windows])
    assert len(polygons) == len(rboxes) and overlaps(polygons, corners(rboxes)).max(0).min() > 0.95


def test_a_whole_object_beats_a_fragment_that_scores_higher_and_stops_short_of_the_edge():
    whole, fragment = [250, 50, 60, 20, 0], [235, 50, 30, 20, 0]
    polygons, scores, _ = merge_tiles(TWO, [tile(TWO[0], [fragment], [0.95]), tile(TWO[1], [whole], [0.4])])
    assert scores.tolist() == [0.4] and np.allclose(polygons, corners([whole]))


def test_weak_duplicates_neither_split_an_object_nor_stretch_it():
    a, b = [224, 50, 40, 20, 0], [226, 51, 40, 20, 0]
    _, scores, _ = merge_tiles(TWO, [tile(TWO[0], [a, b], [0.9, 0.01]), tile(TWO[1], [a, b], [0.02, 0.8])])
    assert scores.tolist() == [0.9, 0.02]
    polygons, _, _ = merge_tiles(TWO, [tile(TWO[0], [a], [0.9]), tile(TWO[1], [[300, 50, 190, 20, 0]], [0.01])])
    assert np.allclose(polygons, corners([a]))


def test_a_fragment_taken_for_another_class_goes_and_whole_objects_of_two_classes_stay():
    lorry, cab, pier = [250, 50, 60, 20, 0], [238, 50, 36, 20, 0], [224, 150, 40, 20, 0]
    found = [tile(TWO[0], [cab, pier], [0.9, 0.7], 1), tile(TWO[1], [lorry, pier], [0.8, 0.6])]
    _, scores, labels = merge_tiles(TWO, found)
    assert (scores.tolist(), labels.tolist()) == ([0.8, 0.7, 0.6], [0, 1, 0])


def test_upright_fragments_join_upright():
    found = [tile(TWO[0], [[178, 50, 156, 20, 0]], [0.5]), tile(TWO[1], [[292, 53, 200, 20, 0]], [0.7])]
    polygons, scores, _ = merge_tiles(TWO, found)
    assert scores.tolist() == [0.7] and np.allclose(polygons, corners([[246, 51.5, 292, 23, 0]]))


def test_one_tile_is_left_as_it_is_and_nothing_gives_nothing():
    found = tile(TWO[0], [[250, 50, 60, 20, 0], [250, 51, 60, 20, 0], [0, 0, 0, 0, 0]], [0.9, 0.8, 0])
    assert np.array_equal(merge_tiles(TWO[:1], [found])[0], found.polygons)
    assert merge_tiles(TWO, [tile(window, [], []) for window in TWO])[0].shape == (0, 4, 2)
    assert len(merge_tiles(TWO, [tile(TWO[0], [[246, 50, 20, 20, 0]], [0.9]), tile(TWO[1], [], [])])[0]) == 0


def test_a_corner_scrap_boxed_at_another_angle_does_not_swell_the_joined_box():
    ship = [[236, 170, 200, 12, math.pi / 4]]
    windows = tile_windows(448, 448, 256, 64)
    parts = [shapely.Polygon(corners(ship)[0]) & shapely.box(*window) for window in windows]
    boxes = [part.envelope if part.area < 1000 else part.oriented_envelope for part in parts]
    found = [
        Detections(np.array([box.exterior.coords[:4]]) - window[:2], np.ones(1), np.zeros(1, int))
        for box, window in zip(boxes, windows, strict=True)
    ]
    polygons, _, _ = merge_tiles(windows, found)
    assert overlaps(polygons, corners(ship)).tolist() == [[pytest.approx(1)]]


@pytest.mark.parametrize("seed", range(3))
def test_cut_labels_are_the_rectangles_around_what_each_tile_shows(seed):
    rboxes = np.random.default_rng(seed).uniform([60, 60, 30, 6, -2], [240, 240, 100, 25, 2], (20, 5))
    windows, polygons = tile_windows(300, 300, 100, 25), corners(rboxes)
    for window, (indices, pieces, shares) in zip(windows, cut_polygons(polygons, windows), strict=True):
        areas = shapely.area(shapely.polygons(polygons) & shapely.box(*window))
        assert indices.tolist() == np.flatnonzero(areas).tolist()
        assert shares == pytest.approx(areas[indices] / rboxes[indices, 2:4].prod(1))
        assert overlaps(pieces[areas[indices] > 4], seen(rboxes, window).polygons).diagonal() == pytest.approx(1)


def test_the_scenes_own_edge_cuts_nothing():
    polygons = corners([[5, 250, 60, 20, 0.5]])
    (indices, pieces, shares), (nothing, _, _) = cut_polygons(polygons, TWO)
    assert (indices.tolist(), shares.tolist(), len(nothing)) == ([0], [1], 0) and np.array_equal(pieces, polygons)
