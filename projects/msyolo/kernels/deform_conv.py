"""The kernels behind ``mmcv.ops.DeformConv2d`` and ``ModulatedDeformConv2d``: sample, then multiply matrices.

Features are (B, C, H, W), and weights (O, C / groups, kh, kw). For G groups of channels that move together, offsets are
(B, G * kh * kw * 2, h, w), with y before x, and masks (B, G * kh * kw, h, w). Each kernel writes into tensors that mmcv
has allocated; ``columns`` and ``ones`` are the compiled kernels' scratch space. On CUDA, torchvision does the work.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from msyolo.geometry.chunks import chunk_size
from msyolo.kernels import torchvision_ops
from msyolo.kernels.sampling import Sums, bilinear, from_table, to_table

# Bounds the sampled values that are held at once.
_VALUES_PER_CHUNK = 1 << 21


def deform_conv_forward(
    features: Tensor, weight: Tensor, offset: Tensor, output: Tensor, columns: Tensor, ones: Tensor, **layout: Any
) -> None:
    """Write the convolution into ``output`` (B, O, h, w)."""
    _forward(features, weight, offset, None, layout, output)


def deform_conv_backward_input(
    features: Tensor,
    offset: Tensor,
    grad_output: Tensor,
    grad_features: Tensor,
    grad_offset: Tensor,
    weight: Tensor,
    columns: Tensor,
    **layout: Any,
) -> None:
    """Write the gradients of the features and the offsets."""
    settings = _settings(layout)
    if torchvision_ops.fits(features):
        # One kernel gives the weights' gradient too. mmcv asks for that next, with the same scratch space.
        targets = grad_features, columns.resize_(weight.shape), grad_offset
        _write(targets, torchvision_ops.deform_conv_backward(grad_output, features, weight, offset, None, settings))
    else:
        convolution = _Convolution(features, weight, offset, None, settings)
        convolution.backward_inputs(grad_output, grad_features, [grad_offset])


def deform_conv_backward_parameters(
    features: Tensor,
    offset: Tensor,
    grad_output: Tensor,
    grad_weight: Tensor,
    columns: Tensor,
    ones: Tensor,
    **layout: Any,
) -> None:
    """Write the gradient of the weights."""
    # This gradient does not depend on the weights, so any tensor of their shape stands for them.
    operands = features, grad_weight, offset, None, _settings(layout)
    if not torchvision_ops.fits(features):
        _Convolution(*operands).backward_weight(grad_output, grad_weight)
    elif columns.numel():
        grad_weight.copy_(columns)
    else:
        grad_weight.copy_(torchvision_ops.deform_conv_backward(grad_output, *operands)[1])


def modulated_deform_conv_forward(
    features: Tensor,
    weight: Tensor,
    bias: Tensor,
    ones: Tensor,
    offset: Tensor,
    mask: Tensor,
    output: Tensor,
    columns: Tensor,
    with_bias: bool,
    **layout: Any,
) -> None:
    """Write the convolution into ``output`` (B, O, h, w), with each sample scaled by its mask."""
    _forward(features, weight, offset, mask, layout, output)
    if with_bias:
        output += bias[:, None, None]


def modulated_deform_conv_backward(
    features: Tensor,
    weight: Tensor,
    bias: Tensor,
    ones: Tensor,
    offset: Tensor,
    mask: Tensor,
    columns: Tensor,
    grad_features: Tensor,
    grad_weight: Tensor,
    grad_bias: Tensor,
    grad_offset: Tensor,
    grad_mask: Tensor,
    grad_output: Tensor,
    with_bias: bool,
    **layout: Any,
) -> None:
    """Write every gradient."""
    operands = features, weight, offset, mask, _settings(layout)
    if torchvision_ops.fits(features):
        targets = grad_features, grad_weight, grad_offset, grad_mask
        _write(targets, torchvision_ops.deform_conv_backward(grad_output, *operands))
    else:
        convolution = _Convolution(*operands)
        convolution.backward_inputs(grad_output, grad_features, [grad_offset, grad_mask])
        convolution.backward_weight(grad_output, grad_weight)
    if with_bias:
        grad_bias.copy_(grad_output.sum((0, 2, 3)))


def _settings(layout: dict[str, int]) -> list[int]:
    """Stride, padding and dilation, y first, then both group counts. mmcv's two operators name them differently."""
    names = ("dH dW padH padW dilationH dilationW", "stride_h stride_w pad_h pad_w dilation_h dilation_w")
    return [layout[name] for name in (*names["stride_h" in layout].split(), "group", "deformable_group")]


def _forward(
    features: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None, layout: dict[str, int], output: Tensor
) -> None:
    if offset.shape[1:] != (2 * layout["deformable_group"] * weight.shape[2:].numel(), *output.shape[2:]):
        raise ValueError(f"The offsets of a deformable convolution do not fit its output, {tuple(output.shape)}")
    operands = features, weight, offset, mask, _settings(layout)
    if torchvision_ops.fits(features):
        output.copy_(torchvision_ops.deform_conv(*operands))
    else:
        _Convolution(*operands).forward(output)


def _write(targets: tuple[Tensor, ...], values: tuple[Tensor, ...]) -> None:
    for target, value in zip(targets, values, strict=False):
        target.copy_(value)


class _Convolution:
    """One call's operands as tables. A *site* is a pixel of the output, and a row of the offsets' table.

    Sampling is in float32 or wider; the matrix products keep the weights' precision.
    """

    def __init__(
        self, features: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None, settings: list[int]
    ) -> None:
        self.stride, padding, dilation = torch.tensor(settings[:6], device=features.device).view(3, 2)
        self.groups, self.moving_groups = settings[6:]
        self.map_size, self.output_size = features.shape[2:], offset.shape[2:]
        self.table = to_table(features).view(-1, features.shape[1] // self.moving_groups)
        self.controls = [to_table(control) for control in (offset, mask) if control is not None]
        self.weight = weight.detach()
        taps = torch.cartesian_prod(*(torch.arange(side, device=features.device) for side in weight.shape[2:]))
        self.taps = taps * dilation - padding  # (kh * kw, 2)
        self.step = max(chunk_size(_VALUES_PER_CHUNK, features.device) // (len(taps) * features.shape[1]), 1)

    def forward(self, output: Tensor) -> None:
        matrix = self._matrix().mT
        sites = torch.arange(len(self.controls[0]), device=output.device)
        parts = [(self._columns(chunk) @ matrix).transpose(0, 1).flatten(1) for chunk in sites.split(self.step)]
        from_table(torch.cat(parts), output)

    def backward_inputs(self, grad_output: Tensor, grad_features: Tensor, grad_controls: list[Tensor]) -> None:
        matrix, grad_table = self._matrix(), torch.zeros_like(self.table)
        control_tables = [torch.zeros_like(control) for control in self.controls]
        for sites, gradient in self._active(grad_output):
            grad_columns = (gradient @ matrix).unflatten(2, (len(self.taps), -1)).permute(1, 2, 0, 3)
            grad_samples = grad_columns.reshape(-1, self.table.shape[1]).to(self.table.dtype)
            controls = [control[sites].requires_grad_() for control in self.controls]
            with torch.enable_grad():
                sums = self._sums(sites, *controls)
                gradients = torch.autograd.grad(sums.gather(self.table), controls, grad_samples)
            for table, part in zip(control_tables, gradients, strict=True):
                table[sites] = part
            sums.spread(grad_samples, grad_table)
        for table, maps in zip([grad_table, *control_tables], [grad_features, *grad_controls], strict=True):
            from_table(table, maps)

    def backward_weight(self, grad_output: Tensor, grad_weight: Tensor) -> None:
        total = self.table.new_zeros(len(grad_weight), grad_weight[0].numel())
        for sites, gradient in self._active(grad_output):
            total += (gradient.mT @ self._columns(sites)).flatten(0, 1)
        from_table(total, grad_weight)

    def _matrix(self) -> Tensor:
        """The weights as (groups, O / groups, kh * kw * C / groups)."""
        return self.weight.permute(0, 2, 3, 1).flatten(1).unflatten(0, (self.groups, -1))

    def _active(self, grad_output: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield sites (P,) and their gradients (groups, P, O / groups). Box losses leave most sites with none."""
        sites = (grad_output.abs().amax(1) != 0).flatten().nonzero()[:, 0]
        if len(sites):
            gradients = grad_output.permute(0, 2, 3, 1).flatten(0, 2).to(self.weight.dtype)
            for chunk in sites.split(self.step):
                yield chunk, gradients[chunk].unflatten(1, (self.groups, -1)).transpose(0, 1)

    def _columns(self, sites: Tensor) -> Tensor:
        """The samples of the sites (P,), as (groups, P, kh * kw * C / groups)."""
        samples = self._sums(sites, *(control[sites] for control in self.controls)).gather(self.table)
        samples = samples.view(len(sites), len(self.taps), self.groups, self.weight.shape[1])
        return samples.to(self.weight.dtype).permute(2, 0, 1, 3).flatten(2)

    def _sums(self, sites: Tensor, offset: Tensor, mask: Tensor | None = None) -> Sums:
        """The samples, laid out as (site, tap, moving group), for those sites' rows of the offsets and masks."""
        (height, width), shape = self.output_size, (len(sites), self.moving_groups, len(self.taps))
        origins = torch.stack([sites // width % height, sites % width], 1) * self.stride
        y, x = ((origins[:, None] + self.taps)[:, :, None] + offset.view(*shape, 2).transpose(1, 2)).unbind(-1)
        rows, weights = bilinear((sites // (height * width)).int()[:, None, None], y, x, *self.map_size)
        rows = rows * self.moving_groups + torch.arange(self.moving_groups, device=rows.device).int()[:, None]
        if mask is not None:
            weights = weights * mask.view(shape).mT[..., None]
        return Sums(rows.flatten(), weights.flatten(), sites.new_full((y.numel(),), 4))
