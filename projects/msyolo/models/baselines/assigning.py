"""Steps that the baselines' assigners share."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

_CHUNK = 2**20
"""Object-cell pairs examined at once."""
_MIN_SIDE = 1e-3


def object_boxes(instances: InstanceData) -> Tensor:
    """An image's rboxes (G, 5) in float32. No side is 0, since the assigners divide by them."""
    boxes = get_box_tensor(instances.bboxes).float()
    return torch.cat([boxes[:, :2], boxes[:, 2:4].clamp(min=_MIN_SIDE), boxes[:, 4:]], 1)


def object_chunks(boxes: Tensor, cells: int) -> Iterator[tuple[int, Tensor]]:
    """Yield the first index and the rboxes (g, 1, 5) of runs of objects, few enough to compare with every cell."""
    step = max(_CHUNK // cells, 1)
    for start in range(0, len(boxes), step):
        yield start, boxes[start : start + step, None]


def best_claims(
    boxes: Tensor, points: Tensor, claims: Callable[[Tensor], Tensor], least: float = -math.inf
) -> tuple[Tensor, Tensor]:
    """For each of the `points` (A, 2): the index of the box that claims it most, or -1, and that claim.

    `claims` maps rboxes (g, 1, 5) to their claims (g, A). Only those above `least` count.
    """
    owners, best = torch.full_like(points[:, 0], -1, dtype=torch.long), torch.full_like(points[:, 0], least)
    for start, chunk in object_chunks(boxes, len(points)):
        claim, index = claims(chunk).max(0)
        owners, best = torch.where(claim > best, start + index, owners), torch.maximum(claim, best)
    return owners, best


def gather_targets(owners: Sequence[Tensor], batch: Sequence[InstanceData], background: int) -> tuple[Tensor, Tensor]:
    """From each image's object per cell (A,), -1 for none: every cell's class (B x A,) and the positives' rboxes."""
    labels, boxes = [], []
    for owner, instances in zip(owners, batch, strict=True):
        # The index -1 reaches the appended class.
        labels.append(torch.cat([instances.labels, owner.new_tensor([background])])[owner])
        boxes.append(object_boxes(instances)[owner[owner >= 0]])
    return torch.cat(labels), torch.cat(boxes)
