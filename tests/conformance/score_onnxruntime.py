"""Scores ONNX Runtime on the cases that `tarn test` runs, through its Python binding.

Each case runs in a process of its own, and passes if every output has the expected type and shape
and is within ONNX's tolerances. Prints each failure, then the totals.
"""

import json
import multiprocessing
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from onnx_cases import SUITES, cases_folder

SECONDS_PER_CASE = 120

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def read(path, port):
    message, convert = READERS[port.type.WhichOneof("value")]
    return convert(message.FromString(path.read_bytes()))


def compare(actual, expected, rtol, atol):
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected), "wrong kind of value"
        for pair in zip(actual or [], expected or [], strict=True):
            compare(*pair, rtol, atol)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), "wrong type or shape"
    if expected.dtype.kind in "Obiu":
        assert np.array_equal(actual, expected), "wrong values"
    else:
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        close = np.allclose(actual.astype(wide), expected.astype(wide), rtol, atol, equal_nan=True)
        assert close, "wrong values"


def check(folder):
    graph = onnx.load(folder / "model.onnx").graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in constants]
    settings = folder / "data.json"
    settings = json.loads(settings.read_text()) if settings.exists() else {}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    for data in sorted(folder.glob("test_data_set_*")):
        feeds = {port.name: read(data / f"input_{i}.pb", port) for i, port in enumerate(inputs)}
        for i, actual in enumerate(session.run(None, feeds)):
            expected = read(data / f"output_{i}.pb", graph.output[i])
            compare(actual, expected, settings.get("rtol", 1e-3), settings.get("atol", 1e-7))


def report(folder):
    try:
        check(folder)
    except Exception as error:
        print(f"{folder.name}: {' '.join(str(error).split())[:300]}", flush=True)
        sys.exit(1)


def passes(folder):
    process = multiprocessing.get_context("fork").Process(target=report, args=(folder,))
    process.start()
    process.join(SECONDS_PER_CASE)
    if process.exitcode not in (0, 1):
        print(f"{folder.name}: crashed or hung", flush=True)
        process.kill()
    return process.exitcode == 0


def main():
    passed, total = Counter(), Counter()
    for suite in SUITES:
        for model in sorted((cases_folder() / suite).glob("*/model.onnx")):
            total[suite] += 1
            passed[suite] += passes(model.parent)
    for suite in SUITES:
        print(f"{suite}: {passed[suite]} of {total[suite]}")
    print(
        f"ONNX Runtime {onnxruntime.__version__} passes {passed.total()} of the {total.total()}"
        f" cases of ONNX {onnx.__version__}"
    )


if __name__ == "__main__":
    main()
