"""Registered backbones, necks, heads and the detector that joins them."""

from .assigner import TaskAlignedAssigner
from .backbones import YOLO11Backbone, YOLOv8Backbone
from .detector import YOLODetector
from .heads import YOLOHead, YOLOOBBHead
from .necks import YOLO11Neck, YOLOv8Neck
from .pretrained import HubPretrained

__all__ = [
    "HubPretrained",
    "TaskAlignedAssigner",
    "YOLO11Backbone",
    "YOLO11Neck",
    "YOLODetector",
    "YOLOHead",
    "YOLOOBBHead",
    "YOLOv8Backbone",
    "YOLOv8Neck",
]
