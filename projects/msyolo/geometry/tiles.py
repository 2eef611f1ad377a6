"""Detection by tiles: the windows that cover a scene, and the merging of what is found in them."""

from collections.abc import Sequence

import numpy as np
import torch

from ..errors import UserError
from ..structures import Detections
from .boxes import hbox_to_polygon, polygon_area, polygon_to_rbox
from .iou import polygon_iou
from .windows import OUTWARD, clamp, extent, hboxes_of, meeting_pairs, overhang, rectangle_around

_CHUNK = 1 << 12
# How far, in pixels, a box's side may be from a tile's edge and still count as lying on it.
_MARGIN = 2.0
# Two views of one object share at least this much of the smaller view, within the area that both tiles see.
_MIN_SHARE = 0.3
# A view that scores less than this share of its object's best view never sets the box.
_MIN_CREDIT = 0.1


def tile_windows(width: int, height: int, size: int, overlap: int) -> np.ndarray:
    """(T, 4) integer x1, y1, x2, y2 of `size` px tiles that cover an image, row by row.

    Neighbours share at least `overlap` px. The last tile of a row or column moves back to end at the image's edge,
    so a tile is smaller than `size` only where the image is.
    """
    if not 0 <= overlap < size:
        raise UserError(f"The overlap must be from 0 to less than the tile's side, {size} px, not {overlap}.")
    starts = ([*range(0, side - size, size - overlap), max(side - size, 0)] for side in (width, height))
    corners = np.stack(np.meshgrid(*starts), -1).reshape(-1, 2).astype(np.int64)
    return np.concatenate([corners, np.minimum(corners + size, (width, height))], 1)


def merge_tiles(windows: np.ndarray, found: Sequence[Detections]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge each tile's detections into the scene's polygons (N, 4, 2), scores (N,) and labels (N,), best first.

    Detections of one class in different tiles are views of one object when they agree, by rotated overlap, within
    the area that both tiles see. A tile gives an object one view at most, so close neighbours stay apart. The result
    is the best view among the tiles that see the whole object, or else the rectangle around all its fragments.
    A fragment is dropped when another tile sees all of it and finds nothing of its class there.

    Args:
        windows: (T, 4) x1, y1, x2, y2 in the scene. They may differ in size, and need not cover the scene.
        found: For each window, detections in the scene's scale with the window's top left corner as their origin,
            after the detector's own suppression. Scores are from 0.
    """
    windows = np.asarray(windows, np.float64).reshape(-1, 4)
    counts = [len(each.scores) for each in found]
    if not sum(counts):
        return np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, np.int64)
    tiles = np.repeat(np.arange(len(windows)), counts)
    own = windows[tiles]
    polygons = np.concatenate([np.reshape(each.polygons, (-1, 4, 2)) for each in found]) + own[:, None, :2]
    scores = np.concatenate([each.scores for each in found])
    labels = np.concatenate([each.labels for each in found]).astype(np.int64)
    hulls = clamp(hboxes_of(polygons), own)

    pairs, doubted = _across_seams(windows, tiles, hulls, labels)
    pairs, agreement = _agreeing(pairs, polygons, own)
    # Weighing by score pairs a confident view with the other tile's confident view, not with a weak duplicate.
    objects = _group(pairs[:, np.argsort(-agreement * scores[pairs].min(0), kind="stable")], tiles)
    alone = np.bincount(objects)[objects] == 1
    best = np.zeros(len(scores))
    np.maximum.at(best, objects, scores)
    views = np.flatnonzero((scores >= _MIN_CREDIT * best[objects]) & ~(alone & doubted))

    polygons, scores, chosen = _resolve(objects[views], polygons[views], scores[views], hulls[views], own[views])
    order = np.argsort(-scores, kind="stable")
    return polygons[order], scores[order], labels[views[chosen[order]]]


def _across_seams(
    windows: np.ndarray, tiles: np.ndarray, hulls: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (2, P) of one class, from two tiles, whose hulls meet; and (N,) which are cut but whole elsewhere."""
    grown = clamp(hulls + _MARGIN * OUTWARD, extent(windows))
    shared, whole = np.zeros((2, len(hulls)), bool)
    for view, tile in meeting_pairs(hulls, windows):
        shared[view[tile != tiles[view]]] = True
        whole[view[overhang(grown[view], windows[tile]) == 0]] = True
    pairs = [np.zeros((2, 0), np.int64)]
    for label in np.unique(labels[shared]):
        views = np.flatnonzero(shared & (labels == label))
        for chunk in meeting_pairs(hulls[views], hulls[views]):
            pairs.append(views[chunk[:, np.less(*tiles[views[chunk]])]])
    return np.concatenate(pairs, 1), whole & (overhang(grown, windows[tiles]) > 0)


def _agreeing(pairs: np.ndarray, polygons: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (2, P) that may be one object, and their IoU (P,) within the area that both their windows cover."""
    shares, overlaps = [], []
    for i, j in np.array_split(pairs, pairs.shape[1] // _CHUNK + 1, axis=1):
        a, b = torch.from_numpy(polygons[i]), torch.from_numpy(polygons[j])
        common = hbox_to_polygon(torch.from_numpy(clamp(windows[i], windows[j])))
        seen_a, seen_b, shared = (
            (polygon_iou(first, second, aligned=True, mode="iof") * polygon_area(first)).numpy()
            for first, second in ((a, common), (b, common), (a, b))
        )
        smaller = np.minimum(seen_a, seen_b)
        shared = np.minimum(shared, smaller)
        shares.append(shared > _MIN_SHARE * smaller)
        overlaps.append(shared / np.maximum(seen_a + seen_b - shared, 1e-12))
    agree = np.concatenate(shares)
    return pairs[:, agree], np.concatenate(overlaps)[agree]


def _group(pairs: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """An object number (N,) for each view. Pairs (2, P) link in turn, unless that gives one tile two views."""
    objects, tile_of = list(range(len(tiles))), tiles.tolist()
    views: dict[int, dict[int, int]] = {}  # by object, then by tile
    for i, j in zip(*pairs.tolist(), strict=True):
        kept, gone = objects[i], objects[j]
        first, second = views.get(kept, {tile_of[i]: i}), views.get(gone, {tile_of[j]: j})
        if first.keys().isdisjoint(second):
            views[kept] = first | second
            views.pop(gone, None)
            for view in second.values():
                objects[view] = kept
    return np.array(objects)


def _resolve(
    objects: np.ndarray, polygons: np.ndarray, scores: np.ndarray, hulls: np.ndarray, windows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From (V, ...) arrays of views: each object's polygon, its score, and the index of one of its views."""
    _, objects, sizes = np.unique(objects, return_inverse=True, return_counts=True)
    starts = np.cumsum(sizes) - sizes
    grouped = hulls[np.argsort(objects)]
    extents = np.hstack([np.minimum.reduceat(grouped[:, :2], starts), np.maximum.reduceat(grouped[:, 2:], starts)])
    unseen = overhang(extents[objects], windows)
    order = np.lexsort((-scores, unseen, objects))
    chosen = order[starts]
    result, result_scores = polygons[chosen], scores[chosen]
    for number in np.flatnonzero(unseen[chosen] > _MARGIN):
        fragments = order[starts[number] : starts[number] + sizes[number]]
        result_scores[number] = scores[fragments].max()
        # A scrap's box is at a poor angle, and adds nothing where a larger fragment's tile sees all of the scrap.
        fragments = fragments[np.argsort(-(hulls[fragments, 2:] - hulls[fragments, :2]).prod(1))]
        needed = [f for at, f in enumerate(fragments) if (overhang(hulls[f], windows[fragments[:at]]) > 0).all()]
        result[number] = _join(polygons[needed])
    return result, result_scores, chosen


def _join(fragments: np.ndarray) -> np.ndarray:
    """The smallest rectangle (4, 2) around (K, 4, 2) at the angle of one of them, so upright boxes stay upright."""
    angles = polygon_to_rbox(torch.from_numpy(fragments))[:, 4].tolist()
    candidates = np.array([rectangle_around(fragments.reshape(-1, 2), angle) for angle in angles])
    return candidates[polygon_area(torch.from_numpy(candidates)).argmin()]
