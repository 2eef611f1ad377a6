"""The kernels behind ``mmcv.ops.sigmoid_focal_loss``, which MMDetection's ``FocalLoss`` calls on a GPU."""

import torch
import torchvision
from torch import Tensor
from torch.nn import functional as F

from msyolo.geometry import at_least_float32


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    """Write the loss of logits (N, C) into ``output`` (N, C). A label (N,) of C is background.

    ``weight`` is empty, or (C,) to scale each row by the weight of its label.
    """
    output.copy_(_loss(at_least_float32(logits), labels, weight, gamma, alpha))


@torch.enable_grad()
def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weight: Tensor, grad_logits: Tensor, gamma: float, alpha: float
) -> None:
    """Write the derivative of each loss by its logit into ``grad_logits`` (N, C)."""
    logits = at_least_float32(logits.detach()).requires_grad_()
    grad_logits.copy_(torch.autograd.grad(_loss(logits, labels, weight, gamma, alpha).sum(), logits)[0])


def _loss(logits: Tensor, labels: Tensor, weight: Tensor, gamma: float, alpha: float) -> Tensor:
    targets = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    loss = torchvision.ops.sigmoid_focal_loss(logits, targets.to(logits.dtype), alpha, gamma)
    return loss * F.pad(weight, (0, 1), value=1)[labels, None] if len(weight) else loss
