"""CUDA graphs: a function's kernels are recorded once for each shape of its input, and then launched in one call."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

_EAGER_CALLS = 3  # of each shape. They let cuDNN choose its kernels, and spare a shape that never returns.
_MAX_GRAPHS = 16


class _Graph(NamedTuple):
    graph: Any
    inputs: list[Tensor]
    outputs: Sequence[Any]


class Replayed:
    """`function`, from tensors to a list of tensors. It must not wait for the device, or branch on a value.

    A call overwrites the outputs of the calls before it. Off a GPU, it is the function itself.
    """

    def __init__(self, function: Callable[..., Sequence[Any]]) -> None:
        self._function = function
        self._calls: Counter[Any] = Counter()
        self.graphs: dict[Any, _Graph] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Any]:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        key = tuple((each.shape, each.dtype) for each in inputs)
        with torch.cuda.device(inputs[0].device):
            if key not in self.graphs:
                self._calls[key] += 1
                if self._calls[key] <= _EAGER_CALLS or len(self.graphs) >= _MAX_GRAPHS:
                    return self._on_side_stream(inputs)
                self.graphs[key] = self._record(inputs)
            graph, recorded_inputs, outputs = self.graphs[key]
            for recorded, given in zip(recorded_inputs, inputs, strict=True):
                recorded.copy_(given, non_blocking=True)
            graph.replay()
        return outputs

    def _on_side_stream(self, inputs: Sequence[Tensor]) -> Sequence[Any]:
        """Autograd remembers the stream that it ran on, and the default one cannot be recorded."""
        if not hasattr(self, "_stream"):
            self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = self._function(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _record(self, inputs: Sequence[Tensor]) -> _Graph:
        """Recording runs nothing. The graphs share their memory, as only one's outputs are in use at a time."""
        graph, recorded_inputs = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
        # Other threads, such as a loader's, go on calling CUDA.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            return _Graph(graph, recorded_inputs, self._function(*recorded_inputs))
