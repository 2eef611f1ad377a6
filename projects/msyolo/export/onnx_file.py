"""The .onnx file of an export. docs/export.md gives its inputs, outputs and metadata."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import onnx

from msyolo import __version__
from msyolo.errors import UserError
from msyolo.geometry.suppression import Suppression
from msyolo.structures import MAX_IMGSZ, ModelInfo, Padding

from .graph import INPUTS, OUTPUTS

_FLOOR = 0.001
"""The lowest score whose box the file computes, in a runtime that feeds it images alone."""


def export_bytes(graph: onnx.ModelProto, info: ModelInfo, padding: Padding, suppression: Suppression) -> bytes:
    """The file for a graph from `to_onnx`, which is changed."""
    graph.graph.input.pop()
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array(_FLOOR, np.float32), INPUTS[1]))
    graph.producer_name, graph.producer_version = "msyolo", __version__
    entries = info.to_dict() | asdict(padding) | asdict(suppression)
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in entries.items()})
    return graph.SerializeToString()


def read_export(path: str | Path, imgsz: int | None = None) -> tuple[bytes, ModelInfo, Padding, Suppression, int]:
    """What `export_bytes` took, with the threshold as an input again; and a static graph's side, or else 0."""
    if not Path(path).is_file():
        raise UserError(f"The export {path} is not a file. tools/export.py writes one.")
    contents = Path(path).read_bytes()
    try:
        graph = onnx.load_from_string(contents)
    except Exception:  # protobuf's own error, which onnx does not name
        raise UserError(f"{path} is cut short, or is not an ONNX file.") from None
    body, constants = graph.graph, [each.name for each in graph.graph.initializer]
    if tuple(each.name for each in (*body.input, *body.output)) != (INPUTS[0], *OUTPUTS) or INPUTS[1] not in constants:
        raise UserError(f"{path} was not written by tools/export.py.")
    try:
        info, padding, suppression = _describe(graph)
    except (KeyError, ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise UserError(f"The metadata of {path} is incomplete or wrong: {error}") from None
    if 0 < (side := body.input[0].type.tensor_type.shape.dim[-1].dim_value) < (imgsz or 0):
        raise UserError(f"{path} was exported with --static, for at most {side} px. Export it with --imgsz {imgsz}.")
    del body.initializer[constants.index(INPUTS[1])]
    body.input.append(onnx.helper.make_tensor_value_info(INPUTS[1], onnx.TensorProto.FLOAT, []))
    return graph.SerializeToString(), info.resized(imgsz), padding, suppression, side


def _describe(graph: onnx.ModelProto) -> tuple[ModelInfo, Padding, Suppression]:
    texts = {entry.key: entry.value for entry in graph.metadata_props}
    info = ModelInfo.from_dict(
        {each.name: json.loads(texts[each.name]) for each in fields(ModelInfo) if each.name in texts}
    )
    if (count := graph.graph.output[1].type.tensor_type.shape.dim[2].dim_value) != len(info.classes):
        raise UserError(f"it names {len(info.classes)} classes, but the graph scores {count}.")
    colour = [float(each) for each in json.loads(texts["pad_rgb"])]
    if not len(colour) == info.channels == graph.graph.input[0].type.tensor_type.shape.dim[1].dim_value:
        raise UserError(f"pad_rgb, bands and the graph's input must all be for {info.channels} channels.")
    step, nms_pre, max_per_img = (int(float(texts[key])) for key in ("pad_multiple", "nms_pre", "max_per_img"))
    if not 1 <= step <= 2 * MAX_IMGSZ:
        raise UserError(f"pad_multiple must be from 1 to {2 * MAX_IMGSZ}, not {step}.")
    oriented, vote = bool(json.loads(texts["oriented"])), bool(json.loads(texts.get("vote", "false")))
    return info, Padding(step, colour), Suppression(oriented, float(texts["nms_iou"]), nms_pre, max_per_img, vote)
