"""Tarn, an ONNX inference runtime, with ONNX Runtime's conventions.

session = tarn.InferenceSession("model.onnx")
(logits,) = session.run(None, {"input": array})
"""

import numpy as np

from tarn import _dtypes, _errors, _library, _values
from tarn._cache import Cache
from tarn._device import DeviceTensor
from tarn._errors import Error
from tarn._pool import Pool
from tarn._session import InferenceSession, ModelMetadata, NodeArg, SessionOptions

__all__ = [
    "Cache",
    "DeviceTensor",
    "Error",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "Pool",
    "SessionOptions",
]
__version__: str = _library.VERSION

_library.core.set_hooks(
    _errors.make_error,
    _errors.warn,
    _values.to_input,
    _dtypes.to_numpy,
    np.ndarray,
    DeviceTensor._holding,
)
