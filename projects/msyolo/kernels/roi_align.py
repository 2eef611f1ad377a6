"""The kernels behind ``mmcv.ops.RoIAlign``, ``RoIAlignRotated`` and ``RiRoIAlignRotated``.

All write into zeros that mmcv has allocated.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from msyolo.errors import UserError
from msyolo.geometry import at_least_float32
from msyolo.geometry.chunks import chunk_size
from msyolo.kernels import torchvision_ops
from msyolo.kernels.sampling import Sums, bilinear_to_border, from_table, to_table

AVERAGE_POOLING = 1

# Bounds a CPU's working memory to some tens of megabytes, whatever the number and size of the rois.
_SAMPLES_PER_CHUNK = 1 << 15


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Pool (B, C, H, W) features over (K, 5) rois, each (image, x1, y1, x2, y2), into ``output`` (K, C, h, w)."""
    if pool_mode != AVERAGE_POOLING:
        raise UserError(
            "The mmcv kernel 'roi_align_forward' is supplied only for pool_mode='avg'. "
            "Use that, or install a compiled build of onedl-mmcv for pool_mode='max'."
        )
    if torchvision_ops.fits(features):
        size = output.shape[2:]
        output.copy_(torchvision_ops.roi_align(features, rois, size, spatial_scale, sampling_ratio, aligned))
    else:
        _pool(features, _upright_regions(rois, spatial_scale, aligned), sampling_ratio, output)


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_features: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Spread ``grad_output`` (K, C, h, w) back over ``grad_features`` (B, C, H, W)."""
    if torchvision_ops.fits(grad_output):
        settings = grad_features.shape, spatial_scale, sampling_ratio, aligned
        grad_features.copy_(torchvision_ops.roi_align_backward(grad_output, rois, *settings))
    else:
        _spread(grad_output, _upright_regions(rois, spatial_scale, aligned), sampling_ratio, grad_features)


def roi_align_rotated_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    clockwise: bool,
) -> None:
    """As ``roi_align_forward``, for (K, 6) rois, each (image, cx, cy, w, h, angle)."""
    _pool(features, _rotated_regions(rois, spatial_scale, aligned, clockwise), sampling_ratio, output)


def roi_align_rotated_backward(
    grad_output: Tensor,
    rois: Tensor,
    grad_features: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    clockwise: bool,
) -> None:
    """As ``roi_align_backward``, for rotated rois."""
    _spread(grad_output, _rotated_regions(rois, spatial_scale, aligned, clockwise), sampling_ratio, grad_features)


def riroi_align_rotated_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    num_samples: int,
    num_orientations: int,
    clockwise: bool,
) -> None:
    """ReDet's pooling (Han et al., 2021): a rotated RoIAlign, whose orientation channels then turn with the roi."""
    pooled = at_least_float32(torch.zeros_like(output))
    _pool(features, _rotated_regions(rois, spatial_scale, False, clockwise), num_samples, pooled)
    output.copy_(_turn_channels(pooled, rois[:, 5], num_orientations, 1))


def riroi_align_rotated_backward(
    grad_output: Tensor,
    rois: Tensor,
    grad_features: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    num_samples: int,
    num_orientations: int,
    clockwise: bool,
) -> None:
    """As ``roi_align_rotated_backward``, with the orientation channels turned back first."""
    grad_pooled = _turn_channels(at_least_float32(grad_output), rois[:, 5], num_orientations, -1)
    _spread(grad_pooled, _rotated_regions(rois, spatial_scale, False, clockwise), num_samples, grad_features)


def _turn_channels(pooled: Tensor, angles: Tensor, orientations: int, direction: int) -> Tensor:
    """Roll each run of ``orientations`` channels of (K, C, h, w) by its angle (K,). Direction -1 is the transpose."""
    steps = (angles.to(pooled.dtype) * orientations / (2 * math.pi)).nan_to_num(0, 0, 0).view(-1, 1, 1, 1, 1)
    runs, whole = pooled.unflatten(1, (pooled.shape[1] // orientations, orientations)), steps.floor()
    source = torch.arange(orientations, device=pooled.device)[:, None, None] - direction * whole.long()
    rolled = runs.gather(2, (source % orientations).expand_as(runs))
    # As in mmcv, the fraction of a step blends in the next channel, against the sense of the whole steps.
    return rolled.lerp(rolled.roll(-direction, 2), steps - whole).flatten(1, 2)


def _upright_regions(rois: Tensor, scale: float, aligned: bool) -> Tensor:
    """(K, 5) -> regions (K, 6): the image, then an rbox on the feature map, whose pixel centres are whole numbers."""
    image, start, end = at_least_float32(rois.detach()).split([1, 2, 2], 1)
    start, end = start * scale - aligned / 2, end * scale - aligned / 2
    size = end - start if aligned else (end - start).clamp_min(1)
    return torch.cat([image, start + size / 2, size, torch.zeros_like(image)], 1)


def _rotated_regions(rois: Tensor, scale: float, aligned: bool, clockwise: bool) -> Tensor:
    """(K, 6) -> regions (K, 6)."""
    image, centre, size, angle = at_least_float32(rois.detach()).split([1, 2, 2, 1], 1)
    size = size * scale if aligned else (size * scale).clamp_min(1)
    return torch.cat([image, centre * scale - aligned / 2, size, angle if clockwise else -angle], 1)


def _pool(features: Tensor, regions: Tensor, ratio: int, output: Tensor) -> None:
    table = to_table(features)
    for part, sums in _bins(regions.to(table.dtype), ratio, features.shape, output.shape[2:]):
        pooled = output[part].permute(2, 3, 0, 1)
        pooled += sums.gather(table).view(pooled.shape)


def _spread(grad_output: Tensor, regions: Tensor, ratio: int, grad_features: Tensor) -> None:
    grad_table = to_table(grad_features)
    for part, sums in _bins(regions.to(grad_table.dtype), ratio, grad_features.shape, grad_output.shape[2:]):
        by_bin = grad_output[part].flatten(2).flatten(0, 1).T.contiguous()  # (h * w, regions * C)
        sums.spread(by_bin.view(-1, grad_table.shape[1]).to(grad_table.dtype), grad_table)
    from_table(grad_table, grad_features)


def _bins(regions: Tensor, ratio: int, map_shape: Sequence[int], size: Sequence[int]) -> Iterator[tuple[slice, Sums]]:
    """Yield a run of the regions, and the sums, laid out as (h, w, region), that add to the means of their bins.

    Each bin averages a grid of samples: ``ratio`` each way, or else about one per pixel. A *spot* is one place in that
    grid, in all the bins of a region. Chunks are runs of spots, so a very large region spans several.
    """
    (height, width), (bins_y, bins_x), device = map_shape[2:], size, regions.device
    grids = torch.stack([regions[:, 3] / bins_x, regions[:, 4] / bins_y], 1)
    grids = grids.ceil().nan_to_num(0, 0, 0).clamp_min(0).long()
    if ratio > 0:
        grids.fill_(ratio)
    # A region with no size has no sample. It gets one spot of no weight, which keeps every run short.
    counts = grids.prod(1)
    shares, spans, grids = (counts > 0) / counts.clamp_min(1).to(regions.dtype), counts.clamp_min(1), grids.clamp_min(1)
    ends = spans.cumsum(0)
    starts = ends - spans
    # Each region's first spot, then their total. With a fixed ratio the host knows these without asking the device.
    bounds = range(0, (len(regions) + 1) * ratio**2, ratio**2) if ratio > 0 else [0, *ends.tolist()]
    step = max(chunk_size(_SAMPLES_PER_CHUNK, device) // (bins_y * bins_x), 1)
    for first in range(0, bounds[-1], step):
        last = min(first + step, bounds[-1])
        spots = torch.arange(first, last, device=device)
        owner = torch.searchsorted(ends, spots, right=True)
        place, (grid_x, grid_y) = spots - starts[owner], grids[owner].unbind(1)
        image, cx, cy, w, h, angle = regions[owner].T.contiguous()
        u = torch.arange(bins_x, device=device)[:, None] + ((place % grid_x).to(w.dtype) + 0.5) / grid_x
        v = torch.arange(bins_y, device=device)[:, None, None] + ((place // grid_x).to(w.dtype) + 0.5) / grid_y
        u, v = (u / bins_x - 0.5) * w, (v / bins_y - 0.5) * h
        x, y = cx + u * angle.cos() - v * angle.sin(), cy + u * angle.sin() + v * angle.cos()

        rows, weights = bilinear_to_border(image.int(), y, x, height, width, shares[owner])
        part = slice(bisect_right(bounds, first) - 1, bisect_left(bounds, last))
        lengths = 4 * (ends[part].clamp_max(last) - starts[part].clamp_min(first))
        yield part, Sums(rows.flatten(), weights.flatten(), lengths.repeat(bins_y * bins_x))
