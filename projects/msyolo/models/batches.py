"""A YOLO head's training batch as two tensors, which loader processes make and one copy each takes to the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from mmdet.models import DetDataPreprocessor
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor
from torch.utils.data import default_collate
from torchvision.ops import box_convert

from msyolo.errors import UserError
from msyolo.geometry import polygon_to_hbox, polygon_to_rbox, to_polygons
from msyolo.registry import MODELS
from msyolo.structures import Padding

_LEAST_ROWS = 64


class Objects(NamedTuple):
    """The G labelled objects of a batch: each one's image (G,), rbox (G, 5) and class (G,). Padding has class -1."""

    images: Tensor
    boxes: Tensor
    labels: Tensor

    @classmethod
    def unpack(cls, table: Tensor) -> Self:
        images, labels = table[:, :2].long().unbind(1)
        return cls(images, table[:, 2:], labels)


def pack_objects(samples: Sequence[DetDataSample], oriented: bool, classes: int, padded: bool = False) -> Tensor:
    """(G, 7): image, class and rbox. `padded` makes G a power of two, so that batches come in few shapes."""
    labelled = [sample.gt_instances for sample in samples]
    labels = torch.cat([each.labels for each in labelled])
    if len(labels) and labels.max() >= classes:
        raise UserError(f"the data has class index {int(labels.max())}, but num_classes is {classes}")
    images = torch.repeat_interleave(labels.new_tensor([len(each) for each in labelled]))
    polygons = torch.cat([to_polygons(get_box_tensor(each.bboxes).float()) for each in labelled])
    if oriented:
        boxes = polygon_to_rbox(polygons)
    else:
        boxes = F.pad(box_convert(polygon_to_hbox(polygons), "xyxy", "cxcywh"), (0, 1))
    boxes[:, 2:4].clamp_(min=0.01)
    rows = max(1 << (len(labels) - 1).bit_length(), _LEAST_ROWS) if padded else max(len(labels), 1)
    padding = boxes.new_tensor([0, -1, 0, 0, 1, 1, 0]).expand(rows - len(labels), -1)
    return torch.cat([torch.column_stack([images, labels, boxes]), padding])


def pixel_terms(preprocessor: Any, channels: int) -> tuple[Tensor, Tensor, bool, Padding]:
    """A preprocessor's mean and deviation (channels,), whether its network takes BGR, and its padding."""
    mean = getattr(preprocessor, "mean", torch.zeros(1)).flatten().expand(channels)
    std = getattr(preprocessor, "std", torch.ones(1)).flatten().expand(channels)
    takes_bgr = not getattr(preprocessor, "flips", preprocessor._channel_conversion)
    colour = ((preprocessor.pad_value * std + mean) / 255).tolist()  # it pads after normalising
    return mean, std, takes_bgr, Padding(preprocessor.pad_size_divisor, colour[::-1] if takes_bgr else colour)


@dataclass(frozen=True)
class Collate:
    """A loader's `collate_fn`. It gives BGR "images" (B, C, H, W), "objects" as `pack_objects`, and "paths"."""

    oriented: bool
    classes: int
    padded: bool
    padding: Padding

    def __call__(self, items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        images, samples = ([item[key] for item in items] for key in ("inputs", "data_samples"))
        size = [self.padding.grown(max(each.shape[axis] for each in images)) for axis in (1, 2)]
        return {
            "images": default_collate([self._pad(image, *size) for image in images]),
            "objects": pack_objects(samples, self.oriented, self.classes, self.padded),
            "paths": image_paths(samples),
        }

    def _pad(self, image: Tensor, height: int, width: int) -> Tensor:
        if image.shape[1:] == (height, width):
            return image
        colour = torch.tensor(self.padding.bgr, dtype=image.dtype)
        canvas = colour[:, None, None].repeat(1, height, width)
        canvas[:, : image.shape[1], : image.shape[2]] = image
        return canvas


def image_paths(samples: Sequence[DetDataSample]) -> list[str]:
    return [path for each in samples for path in each.get("mosaic_paths") or [each.get("img_path", "")]]


@MODELS.register_module()
class BatchPreprocessor(DetDataPreprocessor):
    """MMDetection's preprocessor, which also takes what `Collate` gives, without waiting for the device.

    Where `bgr_to_rgb` is set, it `flips` any number of channels. MMDetection's own would keep only three.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.flips: bool = self._channel_conversion
        self._channel_conversion: bool = False

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if "objects" not in data:
            if self.flips:
                given = self.cast_data(data["inputs"])
                data = {**data, "inputs": given.flip(1) if isinstance(given, Tensor) else [x.flip(0) for x in given]}
            return super().forward(data, training)
        images, objects = self.upload(data)
        return {"inputs": self.normalise(images), "data_samples": objects}

    def upload(self, data: dict[str, Any]) -> list[Tensor]:
        return [data[key].to(self.device, non_blocking=True) for key in ("images", "objects")]

    def normalise(self, images: Tensor) -> Tensor:
        """BGR (B, C, H, W) from 0 to 255 -> the network's input, channels-last."""
        images = images.flip(1) if self.flips else images
        images = images.to(torch.float32, copy=True, memory_format=torch.channels_last)
        return images.sub_(self.mean).div_(self.std) if self._enable_normalize else images
