"""Registered backbones, necks, heads and the detector that joins them."""

from msyolo.models.baselines.aopg import AOPGHead, EnlargedRoIExtractor
from msyolo.models.baselines.dcfl import CoarseToFineAssigner, DCFLHead
from msyolo.models.baselines.fcosr import CentreOffsetCoder, EllipseAssigner, FCOSRHead
from msyolo.models.baselines.gaussian import GaussianLoss
from msyolo.models.baselines.gghl import GGHLHead, GGHLNeck
from msyolo.models.baselines.lsknet import LSKNet
from msyolo.models.baselines.reppoints import OrientedRepPointsHead, SASAssigner

from .assigner import TaskAlignedAssigner
from .averaging import FusedEMA
from .backbones import YOLO11Backbone, YOLOv8Backbone
from .detector import YOLODetector
from .heads import YOLOHead, YOLOOBBHead
from .losses import LogIoULoss, ProbIoULoss
from .necks import PlusNeck, YOLO11Neck, YOLOv8Neck
from .pretrained import HubPretrained
from .timm_backbone import TIMMBackbone

__all__ = [
    "AOPGHead",
    "CentreOffsetCoder",
    "CoarseToFineAssigner",
    "DCFLHead",
    "EllipseAssigner",
    "EnlargedRoIExtractor",
    "FCOSRHead",
    "FusedEMA",
    "GGHLHead",
    "GGHLNeck",
    "GaussianLoss",
    "HubPretrained",
    "LSKNet",
    "LogIoULoss",
    "OrientedRepPointsHead",
    "PlusNeck",
    "ProbIoULoss",
    "SASAssigner",
    "TIMMBackbone",
    "TaskAlignedAssigner",
    "YOLO11Backbone",
    "YOLO11Neck",
    "YOLODetector",
    "YOLOHead",
    "YOLOOBBHead",
    "YOLOv8Backbone",
    "YOLOv8Neck",
]
