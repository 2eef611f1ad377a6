"""The runtimes, imported so that they send nothing. Both report usage to their makers by default."""

import importlib
import os
import sys
from typing import Any


def import_openvino() -> Any:
    """OpenVINO's converter sends an event on import, unless its telemetry package is missing."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return importlib.import_module("openvino")


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library starts
    onnxruntime = importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def onnxruntime_session(graph: bytes, threads: int) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores free between calls
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
