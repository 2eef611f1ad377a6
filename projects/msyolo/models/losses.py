"""The YOLO heads' loss terms that OpenMMLab lacks. Each gives one value per positive anchor."""

import torch
import torch.nn.functional as F
from torch import Tensor


def distribution_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Distribution focal loss (Li et al. 2020) of `logits` (P, 4, bins) for `distances` (P, 4), in bins.

    A distance is shared between its two nearest bins. One outside their range takes the nearest end.
    """
    bins = torch.arange(logits.shape[-1], device=logits.device)
    shares = F.relu(1 - (distances.clamp(0, len(bins) - 1.01)[..., None] - bins).abs())
    return -(shares * logits.log_softmax(-1)).sum(-1).mean(-1)


def square_angle_loss(angles: Tensor, targets: Tensor) -> Tensor:
    """sin^2(2 x angle error) against rboxes `targets` (P, 5), fading as they lengthen.

    A square's Gaussian is a circle, so ProbIoU alone gives its angle no gradient.
    """
    squareness = (-(targets[:, 2] / targets[:, 3]).log().square() / 9).exp()
    return squareness * (2 * (angles - targets[:, 4])).sin().square()
