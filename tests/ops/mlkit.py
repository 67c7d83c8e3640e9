"""One node of ai.onnx.ml or com.microsoft, on Tarn and on ONNX Runtime."""

import numpy as np
import onnxruntime
from modelkit import node, port
from onnx import helper

import tarn

ML, CONTRIB = "ai.onnx.ml", "com.microsoft"


def make_attributes(attributes):
    lists = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
    return {k: v for k, v in lists.items() if v is not None and v != []}


def ml_model(op, inputs, domain=ML, version=1, **attributes):
    """`inputs` are arrays or ports, named x0, x1 and so on. Empty attributes are left out."""
    ports = [
        port(f"x{i}", None, x.dtype) if isinstance(x, np.ndarray) else x
        for i, x in enumerate(inputs)
    ]
    outputs = ["label", "y"] if op.endswith("Classifier") else ["y"]
    made = node(op, [p.name for p in ports], outputs, domain=domain, **make_attributes(attributes))
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(domain, version)]
    graph = helper.make_graph([made], "graph", ports, results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def feeds_of(inputs):
    return {f"x{i}": x for i, x in enumerate(inputs)}


def open_tarn(model, threads=1, kernels="auto"):
    options = tarn.SessionOptions(intra_op_num_threads=threads, kernels=kernels)
    return tarn.InferenceSession(model.SerializeToString(), options)


def on_tarn(model, inputs, **options):
    return open_tarn(model, **options).run(None, feeds_of(inputs))


def on_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, feeds_of(inputs))


def assert_same(actual, expected, tolerance=1e-5):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, wanted)


def check(op, inputs, tolerance=1e-5, **attributes):
    model = ml_model(op, inputs, **attributes)
    assert_same(on_tarn(model, inputs), on_onnxruntime(model, inputs), tolerance)
