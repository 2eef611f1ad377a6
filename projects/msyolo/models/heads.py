"""The decoupled, anchor-free YOLO heads: upright and oriented."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.dist import all_reduce, get_world_size
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torchvision.ops import box_convert

from msyolo.errors import UserError
from msyolo.geometry import (
    ciou,
    distances_to_rbox,
    probiou,
    rbox_to_distances,
    scale_rboxes,
)
from msyolo.geometry.boxes import nearest_form
from msyolo.geometry.suppression import Suppression
from msyolo.nn import Conv
from msyolo.nn.layout import full_precision
from msyolo.nn.sparse import ranks, spread, towers_at
from msyolo.registry import MODELS, TASK_UTILS, signature_of

from .batches import Objects, pack_objects
from .blocks import registered
from .dense import Grid, anchor_grid, flatten_levels
from .losses import distribution_loss, square_angle_loss

BINS = 16
_ANGLE_MARGIN = math.pi / 16  # a target angle stays this far inside (-pi/4, 3pi/4)


class Anchors(NamedTuple):
    """The head's output at all A anchors of B images, in float32."""

    logits: Tensor  # (B, A, classes)
    sides: Tensor  # (B, A, 4, BINS) logits of the distances to the left, top, right and bottom sides
    angles: Tensor  # (B, A) radians
    grid: Grid


def _tower(in_channels: int, width: int, out_channels: int, depthwise: bool = False) -> nn.Sequential:
    layers = nn.Sequential()
    for before in (in_channels, width):
        if depthwise:
            layers.extend([Conv(before, before, 3, depthwise=True), Conv(before, width)])
        else:
            layers.append(Conv(before, width, 3))
    return layers.append(nn.Conv2d(width, out_channels, 1))


def _radians(sides: Tensor, angles: Tensor | None = None) -> Tensor:
    """The angle (...) from the angle tower's output (..., 1). An upright head has none."""
    return torch.zeros_like(sides[..., 0]) if angles is None else (angles[..., 0].sigmoid() - 0.25) * math.pi


@MODELS.register_module()
class YOLOHead(BaseModule):
    """The upright head. It predicts hboxes, and learns from the upright hull of any kind of label.

    Args:
        num_classes: Object classes, without a background class.
        in_channels: The width of each input map.
        strides: The stride of each input map.
        depthwise: True gives YOLO11's class towers, and False YOLOv8's.
        loss_weights: Gains for `cls`, `box`, `dfl` and, in the oriented head, `angle`.
        loss_cls, loss_bbox: Registered losses in place of the cross entropy, and of 1 - CIoU or 1 - ProbIoU. Each is
            called as ``loss(predicted, target, reduction_override="none")``, and the gains still apply.
        train_cfg: `assigner`, a registered class with the `assign` of `TaskAlignedAssigner`.
        test_cfg: `score_thr`, `nms_pre`, `nms.iou_threshold`, `max_per_img` and `vote`.
    """

    oriented, nms_iou = False, 0.6

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        strides: Sequence[int] = (8, 16, 32),
        depthwise: bool = True,
        loss_weights: dict[str, float] | None = None,
        train_cfg: dict[str, Any] | None = None,
        test_cfg: dict[str, Any] | None = None,
        init_cfg: Any = None,
        loss_cls: dict[str, Any] | None = None,
        loss_bbox: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.num_classes, self.strides = num_classes, tuple(strides)
        self.loss_weights = {"cls": 0.5, "box": 7.5, "dfl": 1.5, "angle": 1.0, **(loss_weights or {})}
        assigner = (train_cfg or {}).get("assigner", {"type": "msyolo.TaskAlignedAssigner"})
        if "gt_instances" in signature_of(registered(assigner, TASK_UTILS).assign).parameters:
            raise UserError(
                f"{assigner['type']} assigns one image at a time, for OpenMMLab's heads. "
                "A YOLO head takes msyolo.TaskAlignedAssigner, or a class of yours with the same `assign`."
            )
        self.assigner = TASK_UTILS.build(assigner)
        self.loss_cls, self.loss_bbox = (cfg and MODELS.build(cfg) for cfg in (loss_cls, loss_bbox))
        self.test_cfg = {
            "score_thr": 0.001,
            "nms_pre": 30000,
            "nms": {"iou_threshold": self.nms_iou},
            "max_per_img": 2000,
            "vote": False,
            **(test_cfg or {}),
        }
        box_width, class_width = max(in_channels[0] // 4, 4 * BINS), max(in_channels[0], min(num_classes, 100))
        self.box_towers = nn.ModuleList()
        self.class_towers = nn.ModuleList()
        for channels, stride in zip(in_channels, strides, strict=True):
            box, classes = _tower(channels, box_width, 4 * BINS), _tower(channels, class_width, num_classes, depthwise)
            # Boxes start three strides wide, so that small objects overlap them from the first step.
            box[-1].bias = nn.Parameter(-0.5 * torch.arange(BINS).repeat(4))
            # Scores start at about five objects per level on a 640 px image.
            classes[-1].bias = nn.Parameter(torch.full((num_classes,), math.log(5 / num_classes * (stride / 640) ** 2)))
            self.box_towers.append(box)
            self.class_towers.append(classes)
        # A constant, kept as a parameter because the papers count it as one.
        self.bins = nn.Parameter(torch.arange(float(BINS)), requires_grad=False)

    def _towers(self) -> list[nn.ModuleList]:
        return [self.class_towers, self.box_towers]

    def forward(self, maps: Sequence[Tensor]) -> tuple[list[Tensor], ...]:
        """Raw class, side and (if oriented) angle maps, each as a list over levels."""
        return tuple([tower(x) for tower, x in zip(towers, maps, strict=True)] for towers in self._towers())

    def anchors(self, maps: Sequence[Tensor]) -> Anchors:
        logits, sides, *angles = (flatten_levels(output).float() for output in self(maps))
        sizes = tuple((int(level.shape[2]), int(level.shape[3])) for level in maps)
        grid = anchor_grid(sizes, self.strides, logits.device)
        return Anchors(logits, sides.unflatten(2, (4, BINS)), _radians(sides, *angles), grid)

    def boxes(self, out: Anchors) -> Tensor:
        """(B, A, 5), the rbox at every anchor."""
        return self.decode(out.sides, out.angles, out.grid.points, out.grid.strides)

    def dense_forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Rboxes (B, A, 5) and scores (B, A, classes), in shapes that do not depend on the image."""
        out = self.anchors(maps)
        return self.boxes(out), out.logits.sigmoid()

    def sparse_forward(self, maps: Sequence[Tensor], score_thr: Tensor) -> tuple[Tensor, Tensor]:
        """As `dense_forward`, from a folded head, with less arithmetic.

        The box and angle towers run only at anchors with a score above `score_thr`. The other boxes are zeros.
        """
        boxes, scores = [], []
        # A subclass may have towers of any kind, so they run on the whole maps.
        outputs = None if type(self) in (YOLOHead, YOLOOBBHead) else self(maps)
        for level, (x, stride) in enumerate(zip(maps, self.strides, strict=True)):
            chances = (outputs[0][level] if outputs else self.class_towers[level](x)).float().sigmoid()
            wanted = chances.amax(1) > score_thr
            if outputs:
                cells = wanted.flatten().nonzero()[:, 0]
                chosen = [each[level].permute(0, 2, 3, 1).flatten(0, 2)[cells] for each in outputs[1:]]
            else:
                chosen = towers_at([towers[level] for towers in self._towers()[1:]], x, wanted)
            sides, *angles = (output.float() for output in chosen)
            points = (wanted.nonzero()[:, [2, 1]] + 0.5) * stride
            found = self.decode(sides.view(-1, 4, BINS), _radians(sides, *angles), points, stride)
            boxes.append(spread(found, ranks(wanted).flatten(1)))
            scores.append(chances)
        return torch.cat(boxes, 1), flatten_levels(scores)

    def decode(self, sides: Tensor, angles: Tensor, points: Tensor, strides: Tensor | int) -> Tensor:
        """The rboxes (..., 5) for matching selections from `Anchors`."""
        # Softmax is several times quicker over a long inner dimension than over rows of 16.
        chances = sides.movedim(sides.dim() - 1, 0).softmax(0)  # ONNX takes no -1 here
        distances = (chances * self.bins.float().view(-1, *[1] * (sides.dim() - 1))).sum(0)
        return distances_to_rbox(points, distances * strides, angles)

    def loss(self, maps: Sequence[Tensor], batch_data_samples: Sequence[DetDataSample] | Tensor) -> dict[str, Tensor]:
        """Each term is a mean over positives times the batch size, so one rate suits every batch size.

        Both count over all processes, whose averaged gradient is then that of one process with the whole batch.
        Given labels from `pack_objects`, nothing here waits for the device.
        """
        out, packed = self.anchors(maps), batch_data_samples
        objects = Objects.unpack(
            packed if isinstance(packed, Tensor) else pack_objects(packed, self.oriented, self.num_classes)
        )
        with full_precision(out.logits):
            with torch.no_grad():
                cells, owners, scores = self.assigner.assign(
                    out.logits, self.boxes(out), out.grid, objects, self._overlap
                )
            sides, angles = (part.flatten(0, 1).index_select(0, cells) for part in (out.sides, out.angles))
            points, strides = (part.index_select(0, cells % len(part)) for part in out.grid[:2])
            targets, labels = (part.index_select(0, owners) for part in (objects.boxes, objects.labels))

            places = labels.clamp(min=0).add(cells, alpha=self.num_classes)
            losses = {"cls": self._class_loss(out.logits, places, scores)}
            boxes = self.decode(sides, angles, points, strides)
            for name, values in self._box_losses(boxes, sides, targets, points, strides).items():
                losses[name] = (values * scores).sum()
            all_reduce(totals := torch.stack([scores.new_full((), len(out.logits)), scores.sum()]))
            gain = get_world_size() * totals[0] / totals[1].clamp(min=1)
            return {f"loss_{name}": self.loss_weights[name] * gain * value for name, value in losses.items()}

    def _class_loss(self, logits: Tensor, places: Tensor, scores: Tensor) -> Tensor:
        """The sum over `logits` (B, A, classes), whose targets are 0 but for `scores` at the flat indices `places`."""
        if self.loss_cls:
            targets = logits.new_zeros(logits.numel()).index_add_(0, places, scores).view(-1, self.num_classes)
            return self.loss_cls(logits.flatten(0, 1), targets, reduction_override="none").sum()
        # The cross entropy of a logit x with a target t is softplus(x) - t x.
        return F.softplus(logits).sum() - (logits.flatten().index_select(0, places) * scores).sum()

    def _overlap(self, a: Tensor, b: Tensor) -> Tensor:
        return ciou(self._native(a), self._native(b))

    def _box_losses(
        self, boxes: Tensor, sides: Tensor, targets: Tensor, points: Tensor, strides: Tensor
    ) -> dict[str, Tensor]:
        if self.loss_bbox:
            box = self.loss_bbox(self._native(boxes), self._native(targets), reduction_override="none")
            box = box.reshape(len(boxes), -1).mean(1)
        else:
            box = 1 - self._overlap(boxes, targets)
        return {"box": box, "dfl": distribution_loss(sides, rbox_to_distances(points, targets) / strides)}

    def predict(
        self, maps: Sequence[Tensor], batch_data_samples: Sequence[DetDataSample], rescale: bool = False
    ) -> list[InstanceData]:
        """Boxes, scores and labels for each image; with `rescale`, in the original image's pixels."""
        results = []
        kept = self.suppression(*self.dense_forward(maps), self.test_cfg["score_thr"])
        for (boxes, scores, labels), sample in zip(kept, batch_data_samples, strict=True):
            boxes = scale_rboxes(boxes, [1 / factor for factor in sample.scale_factor]) if rescale else boxes
            results.append(InstanceData(bboxes=self._native(boxes), scores=scores, labels=labels))
        return results

    @property
    def suppression(self) -> Suppression:
        cfg = self.test_cfg
        return Suppression(self.oriented, cfg["nms"]["iou_threshold"], cfg["nms_pre"], cfg["max_per_img"], cfg["vote"])

    def _native(self, rboxes: Tensor) -> Tensor:
        return box_convert(rboxes[..., :4], "cxcywh", "xyxy")


@MODELS.register_module()
class YOLOOBBHead(YOLOHead):
    """The oriented head. It predicts rboxes with angles in (-pi/4, 3pi/4). The arguments are `YOLOHead`'s."""

    oriented, nms_iou = True, 0.3

    def __init__(self, num_classes: int, in_channels: Sequence[int], **kwargs: Any) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.angle_towers = nn.ModuleList(_tower(channels, max(in_channels[0] // 4, 1), 1) for channels in in_channels)

    def _towers(self) -> list[nn.ModuleList]:
        return [*super()._towers(), self.angle_towers]

    def _overlap(self, a: Tensor, b: Tensor) -> Tensor:
        return probiou(a, b)

    def _box_losses(
        self, boxes: Tensor, sides: Tensor, targets: Tensor, points: Tensor, strides: Tensor
    ) -> dict[str, Tensor]:
        # The side distances must come from the form nearest to the predicted angle, or they pull against ProbIoU. It
        # must be a form that the head can reach, or they hold the angle where the sigmoid has no gradient.
        reachable = boxes[:, 4].detach().clamp(_ANGLE_MARGIN, math.pi / 2 - _ANGLE_MARGIN)
        targets = nearest_form(targets, reachable)
        losses = super()._box_losses(boxes, sides, targets, points, strides)
        return {**losses, "angle": square_angle_loss(boxes[:, 4], targets)}

    def _native(self, rboxes: Tensor) -> Tensor:
        return rboxes
