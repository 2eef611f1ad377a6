"""One class for each object, where suppression has kept a box in several."""

import numpy as np
import torch

from msyolo.geometry import polygon_iou
from msyolo.geometry.windows import hboxes_of, meeting_pairs
from msyolo.structures import Detections

_SAME_OBJECT = 0.9


def one_per_object(found: Detections) -> Detections:
    """`found`, best first, without each box that a better one of another class covers at an IoU above 0.9."""
    hulls = hboxes_of(found.polygons)
    polygons, kept = torch.from_numpy(found.polygons), np.ones(len(hulls), bool)
    for pairs in meeting_pairs(hulls, hulls):
        better, worse = pairs[:, np.less(*pairs) & np.not_equal(*found.labels[pairs])]
        kept[worse[(polygon_iou(polygons[better], polygons[worse], aligned=True) > _SAME_OBJECT).numpy()]] = False
    return found.take(kept)
