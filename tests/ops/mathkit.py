"""Runs one arithmetic operator on every kernel that might take it."""

import os
from unittest import mock

import numpy as np
import pytest
from modelkit import make_model, node, port

from tarn import Error, InferenceSession, SessionOptions

# Each is (kernels, TARN_MAX_ISA, threads).
SETTINGS = [("reference", None, 1), ("native", None, 1)]
if os.uname().machine == "x86_64":
    SETTINGS += [("native", "baseline", 1), ("native", "avx2", 1)]
THREADED = [("reference", None, 3), ("native", None, 3)]

SPECIAL = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1e-40, 1, -1, 0.5, 1.5, -2.5])


class Operator:
    """One node. An input of None is left out, and `constants` lists those that are weights."""

    def __init__(self, op, *inputs, outputs=1, opset=24, constants=(), **attributes):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        self.weights = {names[i]: arrays.pop(names[i]) for i in constants}
        self.feeds, self.opset = arrays, opset
        self.nodes = [node(op, names, [f"y{i}" for i in range(outputs)], **attributes)]
        self.label = f"{op} {attributes} {[np.shape(x) for x in inputs]}"

    def after_convolution(self, index=0):
        """Passes an input through a Conv that changes nothing but its layout in memory."""
        name, x = f"x{index}", self.feeds[f"x{index}"]
        channels = x.shape[1]
        identity = np.eye(channels, dtype=x.dtype).reshape(channels, channels, *[1] * (x.ndim - 2))
        self.weights[name + "_filter"] = identity
        self.nodes[-1].input[index] = name + "_convolved"
        self.nodes.insert(0, node("Conv", [name, name + "_filter"], [name + "_convolved"]))
        return self

    def model(self):
        inputs = [port(name, x.shape, x.dtype) for name, x in self.feeds.items()]
        domains = {n.domain for n in self.nodes} - {""}
        model = make_model(self.nodes, inputs, [], self.weights, self.opset, domains)
        for name in self.nodes[-1].output:
            model.graph.output.add(name=name)
        return model

    def run(self, kernels="auto", isa=None, threads=1):
        options = SessionOptions(intra_op_num_threads=threads, kernels=kernels)
        with mock.patch.dict(os.environ, {"TARN_MAX_ISA": isa} if isa else {}):
            session = InferenceSession(self.model().SerializeToString(), options)
        return session.run(None, self.feeds)

    def check(self, *expected, rtol=1e-5, atol=1e-6, dtype=None, settings=SETTINGS):
        """The first output has type `dtype`; by default, that of the first input."""
        for setting in settings:
            results = self.run(*setting)
            assert results[0].dtype == (dtype or {**self.feeds, **self.weights}["x0"].dtype)
            for got, wanted in zip(results, expected, strict=True):
                message = f"{self.label} {setting}"
                assert got.shape == np.shape(wanted), message
                if got.dtype.kind == "f":
                    np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=message)
                else:
                    assert got.tolist() == np.asarray(wanted, got.dtype).tolist(), message

    def fails(self, saying):
        with pytest.raises(Error, match=saying):
            self.run()


def normal(rng, *shape):
    return np.asarray(rng.standard_normal(shape), np.float32)


def random_shape(rng, least=0, most=4, empty=False):
    """Its lengths lie on both sides of every vector width."""
    sizes = [1, 1, 2, 3, 5, 8, 17, 35, 67] + [0] * empty
    while True:
        shape = [int(n) for n in rng.choice(sizes, rng.integers(least, most + 1))]
        if np.prod(shape) < 6000:
            return shape


def narrowed(rng, shape):
    """A shape that broadcasts to `shape`."""
    return [n if rng.random() < 0.6 else 1 for n in shape[rng.integers(len(shape) + 1) :]]


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return e / e.sum(axis, keepdims=True)
