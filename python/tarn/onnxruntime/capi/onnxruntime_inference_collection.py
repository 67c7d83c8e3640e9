"""Sessions and values."""

from tarn.onnxruntime._binding import IOBinding, OrtDevice, OrtValue
from tarn.onnxruntime._session import InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue"]
