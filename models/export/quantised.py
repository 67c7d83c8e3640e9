"""Pretrained ResNet-18, statically quantised by ONNX Runtime's tool in both of its formats."""

import tempfile
from pathlib import Path

from onnxruntime import quantization

from models.export import vision
from models.store import Feeds


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def resnet18(path: Path, qdq: bool) -> list[Feeds]:
    with tempfile.TemporaryDirectory() as folder:
        original = Path(folder, "float.onnx")
        samples = vision.pretrained("resnet18.a1_in1k", original)
        formats = quantization.QuantFormat
        quantization.quantize_static(
            original,
            path,
            Calibration(samples[-1:]),
            quant_format=formats.QDQ if qdq else formats.QOperator,
            # The tool's integer forms of Add, Gemm and pooling are not standard ONNX.
            op_types_to_quantize=None if qdq else ["Conv", "Relu", "MaxPool"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
    return samples
