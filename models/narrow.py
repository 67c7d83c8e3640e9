"""The files of 16 bits and fewer, and their float32 originals."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

NARROW_ENCODERS = {
    f"{original}_{form}": original
    for original in ("minilm", "bert")
    for form in ("int8", "fp16", "q4")
} | {f"minilm_optimised_{form}": "minilm_optimised" for form in ("int8", "fp16")}

QUANTISED = {f"resnet18_{form}": "resnet18_pretrained" for form in ("qdq", "qlinear")} | {
    f"{name}_{form}_{grain}": original
    for name, original in (("resnet50", "resnet50_pretrained"), ("mobilenet_v2",) * 2)
    for form in ("qdq", "qoperator")
    for grain in ("tensor", "channel")
}

# The float32 file of each narrower one.
ORIGINALS = NARROW_ENCODERS | QUANTISED
ORIGINALS |= {"smollm2_genai_int4": "smollm2_genai", "kokoro_int8": "kokoro"}


def unsigned_weights(path: Path) -> bytes:
    """The same model with uint8 weights: without VNNI, ONNX Runtime's int8 products saturate."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:  # Zero points move with their weights.
        if tensor.data_type == onnx.TensorProto.INT8:
            shifted = numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(numpy_helper.from_array(shifted.astype(np.uint8), tensor.name))
    model.graph.ClearField("value_info")
    return bytes(model.SerializeToString())
