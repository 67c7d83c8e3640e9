"""The inner modules of ONNX Runtime that programs import from."""

from tarn.onnxruntime.capi import onnxruntime_inference_collection, onnxruntime_pybind11_state

_pybind_state = onnxruntime_pybind11_state

__all__ = ["onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
