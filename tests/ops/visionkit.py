"""Runs one node in Tarn, with each family of kernels, and in its peers."""

import os
import platform
from unittest import mock

import numpy as np
import onnxruntime
import pytest
from modelkit import make_model, node, port
from onnx import helper
from onnx.reference import ReferenceEvaluator

import tarn

ISAS = ["baseline", "avx2", "avx512"] if platform.machine() == "x86_64" else ["neon"]


def floats(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def integers(rng, low, high, count):
    """A list of values from `low` to `high`, both included."""
    return rng.integers(low, high + 1, count).tolist()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


class Case:
    """An operator on arrays. None leaves an input out; those listed in `constant` are weights."""

    def __init__(self, op, *inputs, outputs="y", opset=22, constant=(), **attributes):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        self.label = f"{op}-{opset} {[x.shape for x in self.feeds.values()]} {attributes}"
        weights = {names[i]: self.feeds.pop(names[i]) for i in constant}
        outputs = outputs.split(" ")
        self.model = make_model(
            [node(op, names, outputs, **attributes)],
            [port(name, None, x.dtype) for name, x in self.feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            weights,
            opset,
        )
        self.model.ir_version = 10

    def run(self, kernels="auto", threads=1):
        options = tarn.SessionOptions(intra_op_num_threads=threads, kernels=kernels)
        return tarn.InferenceSession(self.model.SerializeToString(), options).run(None, self.feeds)

    def onnxruntime(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        return session.run(None, self.feeds)

    def onnx(self):
        return ReferenceEvaluator(self.model).run(None, self.feeds)

    def gives(self, expected, tolerance=2e-5, threads=1):
        """With the reference kernels, and with the default ones at each instruction set."""
        for kernels, isa in [("reference", ISAS[0])] + [("auto", isa) for isa in ISAS]:
            with mock.patch.dict(os.environ, TARN_MAX_ISA=isa):
                results = self.run(kernels, threads)
            for result, wanted in zip(results, expected, strict=True):
                label = f"{self.label} with {kernels}, {isa}"
                assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), label
                if result.dtype.kind == "f":
                    np.testing.assert_allclose(result, wanted, tolerance, tolerance, err_msg=label)
                else:
                    assert np.array_equal(result, wanted), label

    def fails(self, saying):
        with pytest.raises(tarn.Error, match=saying):
            self.run()

    def after_conv(self):
        """Passes input 0 through a Conv that changes nothing but may make it channels-last."""
        shape = self.feeds["x0"].shape
        eye = np.eye(shape[1], dtype=np.float32).reshape(shape[1:2] * 2 + (1,) * (len(shape) - 2))
        graph = self.model.graph
        graph.node[0].input[0] = "convolved"
        graph.node.insert(0, node("Conv", "x0 eye", "convolved"))
        graph.initializer.append(helper.make_tensor("eye", 1, eye.shape, eye))
        return self
