"""The kernels behind ``mmcv.ops.active_rotated_filter``, which turns S2ANet's filters (Zhou et al., 2017).

Weights are (O, I, orientations, kh, kw), and their R turned copies (O * R, I * orientations, kh, kw). ``indices``
(orientations, kh, kw, R) gives the place that each entry of a filter takes in each copy, counted from 1.
"""

from torch import Tensor


def active_rotated_filter_forward(weight: Tensor, indices: Tensor, output: Tensor) -> None:
    """Write the turned copies into ``output``."""
    places = _places(indices, weight)
    output.view(places.shape).scatter_(3, places, weight.flatten(2)[:, None].expand_as(places))


def active_rotated_filter_backward(grad_output: Tensor, indices: Tensor, grad_weight: Tensor) -> None:
    """Write the sum of the copies' gradients, each turned back, into ``grad_weight``."""
    places = _places(indices, grad_weight)
    grad_weight.copy_(grad_output.reshape(places.shape).gather(3, places).sum(1).view(grad_weight.shape))


def _places(indices: Tensor, weight: Tensor) -> Tensor:
    """(O, R, I, entries), counted from 0."""
    return (indices.flatten(0, 2).T.long() - 1)[:, None].expand(len(weight), -1, weight.shape[1], -1)
