"""What ONNX Runtime's tools make of a float32 model. Each keeps its original's sample inputs."""

from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization

from models import store
from models.store import Feeds

Form = Callable[[Path, Path], None]


def derive(original: str, form: Form, path: Path) -> list[Feeds]:
    store.export_missing([original])
    form(store.model_path(original), path)
    return store.load_samples(original)


def int8(original: Path, path: Path) -> None:
    """Without VNNI, ONNX Runtime's products saturate unless the weights' range is reduced."""
    # The tool cannot work out the types after the optimiser's own operators.
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(
        original, path, per_channel=True, reduce_range=True, extra_options=extra
    )


def float16(original: Path, path: Path) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(original))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


def four_bit(original: Path, path: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(onnx.load(original), block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


def optimised(original: Path, path: Path) -> None:
    """The transformer optimiser, which finds the number of heads itself."""
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(original), model_type="bert").save_model_to_file(str(path))


def extended(original: Path, path: Path) -> None:
    """The graph that a session runs at the last level that is not tied to one processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(original, options)
