"""Image classifiers, statically quantised by ONNX Runtime's tool in both of its formats."""

from pathlib import Path

from onnxruntime import quantization

from models import store
from models.store import Feeds


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def static(
    original: str, path: Path, qdq: bool, per_channel: bool, operators: list[str] | None = None
) -> list[Feeds]:
    store.export_missing([original])
    samples = store.load_samples(original)
    formats = quantization.QuantFormat
    quantization.quantize_static(
        store.model_path(original),
        path,
        Calibration(samples[1:2]),
        quant_format=formats.QDQ if qdq else formats.QOperator,
        op_types_to_quantize=operators,
        per_channel=per_channel,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    return samples
