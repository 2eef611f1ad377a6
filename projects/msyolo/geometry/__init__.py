"""Boxes, overlaps and NMS in plain PyTorch. `boxes` states the box convention."""

from .boxes import (
    at_least_float32,
    hbox_to_polygon,
    order_corners,
    polygon_area,
    polygon_to_hbox,
    polygon_to_rbox,
    rbox_to_polygon,
    scale_rboxes,
    to_polygons,
)
from .convex import convex_intersection
from .frames import distances_to_rbox, rbox_to_distances, to_box_frame
from .hulls import convex_hull, hull_giou
from .iou import hull_iou, points_inside, polygon_iou, rbox_iou
from .nms import rotated_nms
from .smooth_iou import ciou, probiou

__all__ = [
    "at_least_float32",
    "ciou",
    "convex_hull",
    "convex_intersection",
    "distances_to_rbox",
    "hbox_to_polygon",
    "hull_giou",
    "hull_iou",
    "order_corners",
    "points_inside",
    "polygon_area",
    "polygon_iou",
    "polygon_to_hbox",
    "polygon_to_rbox",
    "probiou",
    "rbox_iou",
    "rbox_to_distances",
    "rbox_to_polygon",
    "rotated_nms",
    "scale_rboxes",
    "to_box_frame",
    "to_polygons",
]
