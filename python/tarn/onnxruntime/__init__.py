"""ONNX Runtime's interface for inference, on Tarn. docs/python.md lists the differences.

import tarn.onnxruntime as ort      # in your own code
tarn.onnxruntime.install()          # for a library that imports onnxruntime
"""

import logging

from tarn._library import BUILD_INFO
from tarn._session import ModelMetadata, NodeArg
from tarn.onnxruntime import capi
from tarn.onnxruntime._binding import IOBinding, OrtDevice, OrtValue
from tarn.onnxruntime._install import VERSION, install
from tarn.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_seed,
)
from tarn.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from tarn.onnxruntime._session import InferenceSession

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtDevice",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
__version__ = VERSION
package_name = "onnxruntime"
SessionIOBinding = IOBinding


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Tarn, {BUILD_INFO}"


def set_default_logger_severity(severity: int) -> None:
    """0 is verbose and 4 is fatal. It sets the level of the "tarn" logger."""
    if severity not in range(5):
        raise ValueError(f"the severity is {severity}; expected 0 to 4")
    logging.getLogger("tarn").setLevel(logging.DEBUG + 10 * severity)


def _does_nothing(*_arguments: object, **_keywords: object) -> None:
    """Only ONNX Runtime has what this would set."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _does_nothing
set_default_logger_verbosity = set_global_thread_pool_sizes = _does_nothing
