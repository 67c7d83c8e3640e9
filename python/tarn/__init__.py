"""Tarn, an ONNX inference runtime, with ONNX Runtime's conventions.

session = tarn.InferenceSession("model.onnx")
(logits,) = session.run(None, {"input": array})
"""

from tarn._native import Error
from tarn._native import lib as _lib
from tarn._pool import Pool
from tarn._session import InferenceSession, NodeArg, SessionOptions

__all__ = ["Error", "InferenceSession", "NodeArg", "Pool", "SessionOptions"]
__version__: str = _lib.tarn_version().decode()
