"""One module for each runtime. A worker imports only its own, so no two share a process."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.case import Case
from bench.scripts import Run
from models.store import Array

Call = Callable[[], object]

# By the name on the command line and in tables: the module here, and the class in it.
_CLASSES = {
    "tarn": ("libtarn", "Tarn"),
    "onnxruntime": ("ort", "OnnxRuntime"),
    "openvino": ("ov", "OpenVino"),
    "pytorch": ("pytorch", "PyTorch"),
    "onednn": ("onednn", "OneDnn"),
    "floor": ("memory", "Floor"),
    "copy": ("memory", "Copy"),
}
NAMES = tuple(_CLASSES)
YARDSTICKS = ("floor", "copy")  # They move memory, and compute nothing to check.


class Runtime(ABC):
    version = ""
    run: Run
    """For a case with a script: the runtime's ordinary call, in the form of ONNX Runtime's."""

    def __init__(self, threads: int, kernels: str) -> None:
        self.threads = threads
        self.kernels = kernels

    @abstractmethod
    def load(self, case: Case) -> list[Array]:
        """Loads the model and returns its first result."""

    @abstractmethod
    def bind(self, outputs: list[Array]) -> Call:
        """The cheapest public call that runs the whole model, into `outputs` if it can."""


def find(name: str) -> type[Runtime]:
    module, runtime = _CLASSES[name]
    found: type[Runtime] = getattr(importlib.import_module(f"{__name__}.{module}"), runtime)
    return found


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """An array that starts on a cache line, as each runtime's own tensors do."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return np.ndarray(shape, dtype, memory, offset=start)
