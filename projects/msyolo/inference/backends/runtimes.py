"""PyTorch, ONNX Runtime and OpenVINO on the CPU, behind one call: arrays in, arrays out."""

import hashlib
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from msyolo.cache import cached
from msyolo.errors import UserError
from msyolo.export.offline import import_openvino, onnxruntime_session

_FIXED_SHAPES = 4
"""OpenVINO runs a tenth faster when compiled for one shape, which takes a second. Further shapes share one build."""


class Runtime(Protocol):
    """The first input and every output lead with the batch."""

    runtime: str
    precision: str

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]: ...


class TorchRuntime:
    runtime = "torch"

    def __init__(self, module: nn.Module, precision: str) -> None:
        self._module, self.precision = module.cpu(), "float32" if precision == "auto" else precision

    @torch.no_grad()
    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        mixed = self.precision != "float32"
        with torch.autocast("cpu", getattr(torch, self.precision) if mixed else None, mixed):
            return [each.numpy() for each in self._module(*map(torch.from_numpy, inputs))]


def open_graph(graph: bytes, runtime: str = "auto", precision: str = "auto") -> Runtime:
    """An ONNX graph on the CPU. "auto" is OpenVINO, in bfloat16 if the processor has it and the results hold."""
    threads = torch.get_num_threads()
    if precision == "float16" or (precision == "bfloat16" and runtime == "onnxruntime"):
        raise UserError(f"{precision} is not offered in {runtime.replace('auto', 'openvino')}. Give auto or float32.")
    if runtime == "onnxruntime":
        return _OnnxRuntime(graph, threads)
    if precision == "bfloat16" and not _has_bfloat16():
        raise UserError("This processor has no bfloat16. Give auto or float32.")
    return _OpenVino(graph, precision, threads)


def _one_by_one(run: Callable[..., Any], batch: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """On a CPU a batch gains nothing, while one image's maps stay in the cache and one shape serves every batch."""
    return [np.concatenate(parts) for parts in zip(*(run(each[None], *others) for each in batch), strict=True)]


@contextmanager
def _opening(runtime: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise UserError(f"{runtime} cannot open this graph: {' '.join(str(error).split())[-300:]}") from None


class _OnnxRuntime:
    runtime, precision = "onnxruntime", "float32"

    def __init__(self, graph: bytes, threads: int) -> None:
        with _opening(self.runtime):
            self._session = onnxruntime_session(graph, threads)
        self._names = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return _one_by_one(self._run, *inputs)

    def _run(self, *inputs: np.ndarray) -> Any:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))


@cache
def _core() -> Any:
    """One for the life of the process.

    OpenVINO's CPU plug-in installs a signal stack as it loads, and frees it when the last `Core` goes. That can leave a
    thread with the freed stack, and its next signal, such as a child's exit or Ctrl-C, then crashes the process.
    """
    return import_openvino().Core()


class _OpenVino:
    runtime = "openvino"

    def __init__(self, graph: bytes, precision: str, threads: int) -> None:
        # Machines may share a home folder.
        processor = (_core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"))
        self._graph, self._key = graph, (hashlib.sha256(graph).hexdigest(), *processor)
        if precision == "auto":
            precision = cached(
                lambda: b"bfloat16" if _has_bfloat16() and _holds_in_bfloat16(graph, threads) else b"float32", self._key
            ).decode()
        self.precision = precision
        self._options = {
            "INFERENCE_PRECISION_HINT": "f32" if precision == "float32" else "bf16",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # pinned, every process would crowd onto the same cores
        }
        self._compiled: dict[tuple[int, ...] | None, Any] = {}

    @cached_property
    def model(self) -> Any:
        model = _core().read_model(self._graph)
        if self.precision != "float32":
            _keep_float32(model)
        return model

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return _one_by_one(self._run, *inputs)

    def _compile(self, shapes: list[tuple[int, ...]] | None) -> Any:
        built = []

        def build() -> bytes:
            model = self.model.clone()
            if shapes is not None:
                model.reshape({index: list(shape) for index, shape in enumerate(shapes) if shape})
            built.append(_core().compile_model(model, "CPU", self._options))
            return built[0].export_model().getvalue()

        stored = cached(build, self._key, self._options, shapes)
        return built[0] if built else _core().import_model(io.BytesIO(stored), "CPU", self._options)

    def _run(self, *inputs: np.ndarray) -> Any:
        shape = inputs[0].shape if inputs[0].shape in self._compiled or len(self._compiled) < _FIXED_SHAPES else None
        if shape not in self._compiled:
            with _opening(self.runtime):
                self._compiled[shape] = self._compile([each.shape for each in inputs] if shape else None)
        # A request for each call lets threads share the session.
        return self._compiled[shape].create_infer_request().infer(list(inputs), share_inputs=True).to_tuple()


def _loops(model: Any) -> list[Any]:
    """HFDSA's attention is the only layer that has any."""
    return [node for node in model.get_ops() if node.get_type_name() == "Loop"]


def _keep_float32(model: Any) -> None:
    """Mark the box geometry and the attention: all that lies between an output or a loop and the layers before it.

    OpenVINO heeds the mark only for elementwise steps. So the attention's matrix products are rounded, as Q and K are.
    """
    loops = _loops(model)
    marked = {node.get_name(): node for loop in loops for node in loop.get_function().get_ops()}
    waiting = [*model.get_results(), *loops]
    while waiting:
        node = waiting.pop()
        if node.get_name() not in marked and node.get_type_name() not in ("Convolution", "MatMul", "ShapeOf"):
            marked[node.get_name()] = node
            waiting += [source.get_node() for source in node.input_values()]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # OpenVINO 2027 drops this mark
        for node in marked.values():
            node.get_rt_info()["precise_0"] = ""


def _has_bfloat16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _holds_in_bfloat16(graph: bytes, threads: int) -> bool:
    """Try it against float32 on noise. OpenVINO may ignore the marks, and a model may be too sensitive."""
    from msyolo.export.attention import attention_graph

    random = np.random.default_rng(0)

    def trial(graph: bytes, inputs: list[np.ndarray], tolerance: float) -> bool:
        sessions = [_OpenVino(graph, precision, threads) for precision in ("float32", "bfloat16")]
        exact, rough = (session(*inputs[: len(session.model.inputs)]) for session in sessions)
        # A result whose last step ran in bfloat16 has its low 16 bits clear.
        fine = bool((rough[0].view(np.uint32) & 0xFFFF).any())
        return fine and all(abs(a - b).sum() < tolerance * abs(a).sum() for a, b in zip(exact, rough, strict=True))

    maps = random.standard_normal((3, 1, 2, 24, 24), np.float32) / 2
    try:
        model = _core().read_model(graph)
        bands, side = (each.get_length() if each.is_static else 128 for each in model.inputs[0].partial_shape[1:3])
        image = random.random((1, bands, side // 8, side // 8), np.float32).repeat(8, 2).repeat(8, 3)
        attends = _loops(model)
        if attends and not trial(attention_graph(), [*maps, np.array([-0.1, 0], np.float32)], 1e-2):
            return False
        return trial(graph, [image, np.array(0, np.float32)], 0.1)
    except UserError, RuntimeError:
        return False
