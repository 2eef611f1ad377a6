"""Steps that the dense heads share."""

from collections.abc import Iterator, Sequence

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

_CHUNK = 2**20
"""Object-cell pairs examined at once."""
_MIN_SIDE = 1e-3


def flatten_levels(maps: Sequence[Tensor]) -> Tensor:
    """One (B, C, H, W) map per level -> (B, A, C), with the A cells in the order of OpenMMLab's priors."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)


def object_boxes(instances: InstanceData) -> Tensor:
    """An image's rboxes (G, 5) in float32. No side is 0, since the assigners divide by them."""
    boxes = get_box_tensor(instances.bboxes).float()
    return torch.cat([boxes[:, :2], boxes[:, 2:4].clamp(min=_MIN_SIDE), boxes[:, 4:]], 1)


def object_chunks(boxes: Tensor, cells: int) -> Iterator[tuple[int, Tensor]]:
    """Yield the first index and the rboxes (g, 1, 5) of runs of objects, few enough to compare with every cell."""
    step = max(_CHUNK // cells, 1)
    for start in range(0, len(boxes), step):
        yield start, boxes[start : start + step, None]


def gather_targets(owners: Sequence[Tensor], batch: Sequence[InstanceData], background: int) -> tuple[Tensor, Tensor]:
    """From each image's object per cell (A,), -1 for none: every cell's class (B x A,) and the positives' rboxes."""
    labels, boxes = [], []
    for owner, instances in zip(owners, batch, strict=True):
        # The index -1 reaches the appended class.
        labels.append(torch.cat([instances.labels, owner.new_tensor([background])])[owner])
        boxes.append(object_boxes(instances)[owner[owner >= 0]])
    return torch.cat(labels), torch.cat(boxes)
