"""Models made from ONNX's text syntax or from one node, run by Tarn and by ONNX Runtime."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from modelkit import make_model, node, port

import tarn


def parse(text, opset=21):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(header + text)


def one_node(op, inputs, outputs=1, constants=(), opset=23, domain=None, **attributes):
    """A model and its feeds. An input may be None; those at `constants` become initializers."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    feeds = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    weights = {names[i]: feeds.pop(names[i]) for i in constants if names[i]}
    results = [f"y{i}" for i in range(outputs)]
    model = make_model(
        [node(op, names, results, domain=domain, **attributes)],
        [port(name, None, array.dtype) for name, array in feeds.items()],
        [onnx.helper.make_empty_tensor_value_info(name) for name in results],
        weights,
        opset,
    )
    model.ir_version = 10
    if domain:
        model.opset_import.add(domain=domain, version=5 if domain == "ai.onnx.ml" else 1)
    return model, feeds


def load(model, kernels="auto", threads=1):
    options = tarn.SessionOptions(kernels=kernels, intra_op_num_threads=threads)
    return tarn.InferenceSession(model.SerializeToString(), options)


def run(model, feeds, **options):
    return load(model, **options).run(None, feeds)


def run_peer(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_same(actual, expected, tolerance=0):
    """Arrays, or nested lists of them, with equal types and shapes."""
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    elif tolerance:
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_like_peer(model, feeds, tolerance=0):
    assert_same(run(model, feeds), run_peer(model, feeds), tolerance)


def assert_refused(model, feeds, saying):
    with pytest.raises(tarn.Error, match=saying):
        run(model, feeds)
