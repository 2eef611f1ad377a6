"""The one-stage detector that joins a backbone, a neck and a YOLO head."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.models.detectors import BaseDetector
from mmengine.model import Sequential
from torch import Tensor

from msyolo.config.editing import kind
from msyolo.nn.layout import channels_last
from msyolo.nn.stems import input_channels
from msyolo.registry import MODELS, signature_of

from .backbones import YOLO11Backbone, YOLOv8Backbone
from .batches import BatchPreprocessor, Collate, pixel_terms
from .blocks import registered
from .heads import YOLOHead
from .necks import PlusNeck, YOLO11Neck, YOLOv8Neck
from .shapes import blank_image, check_strides, strides, trial, widths
from .timm_backbone import TIMMBackbone

_PREDICTING = ("predict", "anchors", "boxes", "dense_forward", "_native")
_TRACED_FROM_TIMM = ("mobilenetv3_large_100", "mobilenetv4_conv_small")


@MODELS.register_module()
class YOLODetector(SingleStageDetector):
    """A `SingleStageDetector` that runs channels-last, and whose parts take their widths from the part before.

    It takes any backbone, and any neck, list of necks or None. Each is run once on a blank image. A neck or a head
    that leaves out `in_channels` gets the measured widths, and the head gets the measured `strides`. Such a neck also
    gets the backbone's `scale`, so ``model.backbone.scale`` alone resizes the model.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        neck: dict[str, Any] | Sequence[dict[str, Any]] | None,
        bbox_head: dict[str, Any],
        train_cfg: dict[str, Any] | None = None,
        test_cfg: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: Any = None,
    ) -> None:
        preprocessor: Any = data_preprocessor
        if preprocessor and kind(preprocessor) == "DetDataPreprocessor":
            preprocessor = BatchPreprocessor(
                **{key: preprocessor[key] for key in preprocessor.keys() - {"type", "_scope_"}}
            )
        BaseDetector.__init__(self, data_preprocessor=preprocessor, init_cfg=init_cfg)
        self.backbone = MODELS.build(backbone)
        maps, necks = trial(self.backbone, blank_image(backbone)), []
        scale = {"scale": self.backbone.scale} if isinstance(self.backbone, YOLO11Backbone | YOLOv8Backbone) else {}
        for each in [neck] if isinstance(neck, Mapping) else neck or []:
            necks.append(
                MODELS.build(each if "in_channels" in each else _with(each, in_channels=widths(maps), **scale))
            )
            maps = trial(necks[-1], maps)
        if necks:
            self.neck = necks[0] if isinstance(neck, Mapping) else Sequential(*necks)
        head = _with(bbox_head, in_channels=widths(maps), strides=strides(maps))
        if "strides" in head:
            check_strides("model.bbox_head", head["strides"], strides(maps))
        self.bbox_head = MODELS.build({**head, "train_cfg": train_cfg, "test_cfg": test_cfg})
        self.train_cfg, self.test_cfg = train_cfg, test_cfg
        channels_last(self)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return super().extract_feat(batch_inputs.contiguous(memory_format=torch.channels_last))

    def collate(self) -> Collate | None:
        """What packs this model's training batches, unless a part of it needs OpenMMLab's data samples."""
        given, head = self.data_preprocessor, self.bbox_head
        if not (isinstance(given, BatchPreprocessor) and not given.batch_augments and _inherits(head, "loss")):
            return None
        *_, padding = pixel_terms(given, input_channels(self))
        return Collate(head.oriented, head.num_classes, given.device.type != "cpu", padding)

    def train_step(self, data: Any, optim_wrapper: Any) -> dict[str, Tensor]:
        if getattr(optim_wrapper, "cuda_graphs", False):
            return optim_wrapper.replay_step(self, *self.data_preprocessor.upload(data))
        return super().train_step(data, optim_wrapper)


def _with(cfg: Mapping[str, Any], **measured: Any) -> dict[str, Any]:
    """`cfg`, with those `measured` arguments that it leaves out and that its class takes."""
    taken: set[str] = set()
    for each in inspect.getmro(registered(cfg)):
        parameters = signature_of(each.__init__).parameters  # type: ignore[misc]
        taken |= parameters.keys()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return {**{key: value for key, value in measured.items() if key in taken}, **cfg}


def _inherits(head: Any, *methods: str) -> bool:
    """Whether `head` is a YOLO head whose `methods` are ours."""
    return isinstance(head, YOLOHead) and all(
        getattr(type(head), name).__module__ == YOLOHead.__module__ for name in methods
    )


def has_yolo_head(model: Any) -> bool:
    """A subclass counts, unless it predicts in its own way."""
    return _inherits(getattr(model, "bbox_head", None), *_PREDICTING)


def traces_safely(model: Any) -> bool:
    """Whether a YOLO-headed model is known to trace to a graph that takes any size. A user's layer may not."""
    backbone, neck, head = model.backbone, getattr(model, "neck", None), model.bbox_head
    is_ours = type(backbone) in (YOLO11Backbone, YOLOv8Backbone)
    is_known = is_ours or (type(backbone) is TIMMBackbone and backbone.model_name in _TRACED_FROM_TIMM)
    if not is_known or type(neck) not in (YOLO11Neck, YOLOv8Neck, PlusNeck):
        return False
    parts = [model.neck, *head._towers(), *([backbone] if is_ours else [])]
    layers = (layer for part in parts for layer in part.modules())
    return _inherits(head, "forward", "decode") and all(
        type(layer).__module__.startswith(("msyolo.", "torch.nn.")) for layer in layers
    )
