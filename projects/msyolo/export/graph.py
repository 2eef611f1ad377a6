"""A detector with a YOLO head as an ONNX graph."""

import copy
import io
import warnings
from typing import TYPE_CHECKING, Any

import onnx
import torch
from torch import Tensor, nn

from msyolo.errors import UserError
from msyolo.nn.decay_attention import DecayAttention

from .attention import DOMAIN, NAME, OPSET, write_out

if TYPE_CHECKING:  # it brings OpenMMLab, which reading an export does without
    from .function import YOLOFunction

INPUTS, OUTPUTS = ("images", "score_thr"), ("boxes", "scores")


class _AttentionNode(torch.autograd.Function):
    """Leaves one node in a trace, for `write_out`. A trace needs only the result's shape."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
        return v.clone()

    @staticmethod
    def symbolic(graph: Any, q: Any, k: Any, v: Any, log_decay: Any) -> Any:
        return graph.op(f"{DOMAIN}::{NAME}", q, k, v, log_decay).setType(v.type())


class _TracedAttention(nn.Module):
    def __init__(self, attention: DecayAttention) -> None:
        super().__init__()
        self.attention = attention

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return _AttentionNode.apply(q, k, v, self.attention.log_decay)


def to_onnx(function: YOLOFunction, side: int | None = None) -> onnx.ModelProto:
    """`function` in standard operators, for one square image of this `side`, or else for any batch of any size."""
    function = copy.deepcopy(function)
    for name, module in list(function.named_modules()):
        if isinstance(module, DecayAttention) and not side:
            function.set_submodule(name, _TracedAttention(module))
    file = io.BytesIO()
    try:
        # The tracing exporter is deprecated, but its successor is too slow to run each time that a checkpoint loads.
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                function,
                (torch.zeros(1, function.channels, side or 64, side or 64), torch.tensor(0.0)),
                file,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=OPSET,
                input_names=list(INPUTS),
                output_names=list(OUTPUTS),
                dynamic_axes=None if side else {"images": {0: "batch", 2: "height", 3: "width"}},
            )
    except RuntimeError as error:
        raise UserError(f"This model has a layer that ONNX cannot express: {str(error).splitlines()[0]}") from None
    graph = write_out(onnx.load_from_string(file.getvalue()))
    head = function.model.bbox_head
    leading: list[Any] = [1, sum((side // stride) ** 2 for stride in head.strides)] if side else ["batch", "anchors"]
    for output, width in zip(graph.graph.output, (5, head.num_classes), strict=True):
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [*leading, width]))
    return graph
