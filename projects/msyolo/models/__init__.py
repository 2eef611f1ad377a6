"""Registered backbones, necks, heads and the detector that joins them."""

from .assigner import TaskAlignedAssigner
from .averaging import FusedEMA
from .backbones import YOLO11Backbone, YOLOv8Backbone
from .dcfl import CoarseToFineAssigner, DCFLHead
from .detector import YOLODetector
from .fcosr import CentreOffsetCoder, EllipseAssigner, FCOSRHead
from .heads import YOLOHead, YOLOOBBHead
from .losses import LogIoULoss, ProbIoULoss
from .lsknet import LSKNet
from .necks import YOLO11Neck, YOLOv8Neck
from .pretrained import HubPretrained
from .reppoints import OrientedRepPointsHead, SASAssigner

__all__ = [
    "CentreOffsetCoder",
    "CoarseToFineAssigner",
    "DCFLHead",
    "EllipseAssigner",
    "FCOSRHead",
    "FusedEMA",
    "HubPretrained",
    "LSKNet",
    "LogIoULoss",
    "OrientedRepPointsHead",
    "ProbIoULoss",
    "SASAssigner",
    "TaskAlignedAssigner",
    "YOLO11Backbone",
    "YOLO11Neck",
    "YOLODetector",
    "YOLOHead",
    "YOLOOBBHead",
    "YOLOv8Backbone",
    "YOLOv8Neck",
]
