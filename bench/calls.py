"""What one call from Python costs, on a model that does almost nothing."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import tarn
import tarn.onnxruntime

COUNTS, ROUNDS, CALLS = (1, 60), 41, 200


def negations(count: int) -> bytes:
    """Its names are as long as a language model's."""
    ins, outs = ([f"{role}_key_values.{i}.key" for i in range(count)] for role in ("past", "next"))
    graph = helper.make_graph(
        [helper.make_node("Neg", [x], [y]) for x, y in zip(ins, outs, strict=True)],
        "negations",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 4]) for name in ins],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 4]) for name in outs],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    return bytes(model.SerializeToString())


def microseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def measure(count: int) -> list[float]:
    model, calls = negations(count), []
    for runtime in (tarn, tarn.onnxruntime, onnxruntime):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(model, options)
        feed = {port.name: np.ones((1, 4), np.float32) for port in session.get_inputs()}
        assert (np.array(session.run(None, feed)) == -1).all()
        calls.append(partial(session.run, None, feed))
    rounds = [[microseconds(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    print("| Inputs and outputs | tarn (µs) | tarn.onnxruntime (µs) | onnxruntime (µs) |")
    print("|---|--:|--:|--:|")
    for count in COUNTS:
        print(f"| {count} of each |", *(f"{t:.1f} |" for t in measure(count)))


if __name__ == "__main__":
    main()
