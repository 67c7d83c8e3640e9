"""Runs small models of convolutions and matrix products, and says what they should give."""

import ctypes
import math
import mmap

import numpy as np
from modelkit import make_model, node, port, save
from nodekit import session

# Each is (attributes, function).
ACTIVATIONS = {
    "Relu": ({}, lambda x: np.maximum(x, 0)),
    "LeakyRelu": ({"alpha": 0.25}, lambda x: np.where(x < 0, x / 4, x)),
    "Sigmoid": ({}, lambda x: 1 / (1 + np.exp(-x))),
    "HardSigmoid": ({"alpha": 0.25, "beta": 0.375}, lambda x: np.clip(x / 4 + 0.375, 0, 1)),
    "HardSwish": ({}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    "Tanh": ({}, np.tanh),
    "Elu": ({"alpha": 0.5}, lambda x: np.where(x < 0, np.expm1(x) / 2, x)),
    "Gelu": ({}, lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
}


def before_a_guard_page(array):
    """A copy that faults on a read past its end, which a sanitizer misses in generated code."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(pages.ctypes.data + room)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    copy = pages[room - array.nbytes : room].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Case:
    """A model from its feeds to the output of its last node, which is named y."""

    def __init__(self, nodes=(), feeds=None, weights=None):
        self.nodes, self.feeds, self.weights = list(nodes), dict(feeds or {}), dict(weights or {})

    def operand(self, name, array, constant):
        (self.weights if constant else self.feeds)[name] = array
        return name

    def then(self, op, *operands, **attributes):
        last = self.nodes[-1].output[0]
        self.nodes.append(node(op, [last, *operands], [last + "_"], **attributes))

    def add_random_epilogue(self, rng, y):
        """Perhaps adds a residual and an activation. Returns what they make of `y`."""
        if rng.random() < 0.4:
            residual = rng.standard_normal(y.shape).astype(np.float32)
            # After Neg it is an intermediate, whose memory the layer may take.
            self.nodes.insert(0, node("Neg", "negated", "residual"))
            self.feeds["negated"] = -residual
            self.then("Add", "residual")
            y = y + residual
        if rng.random() < 0.5:
            name = rng.choice(list(ACTIVATIONS))
            self.then(name, **ACTIVATIONS[name][0])
            y = ACTIVATIONS[name][1](y)
        return y

    def model(self):
        inputs = [port(name, x.shape, x.dtype) for name, x in self.feeds.items()]
        nodes = [*self.nodes, node("Identity", self.nodes[-1].output, "y")]
        dtype = next(iter(self.feeds.values())).dtype
        return make_model(nodes, inputs, [port("y", None, dtype)], self.weights)

    def run(self, kernels="auto", threads=1, **options):
        loaded = session(self.model(), kernels, threads, **options)
        feeds = {name: before_a_guard_page(x) for name, x in self.feeds.items()}
        first, second = (loaded.run(None, feeds)[0] for _ in range(2))
        np.testing.assert_array_equal(first, second)
        return first

    def check(self, expected, *arguments, tolerance=1e-5, **options):
        """`tolerance` is a share of the largest expected value."""
        got = self.run(*arguments, **options)
        assert got.shape == expected.shape
        limit = tolerance * max(np.abs(expected).max(initial=0), 1)
        np.testing.assert_allclose(got, expected, rtol=0, atol=limit, err_msg=str(self.nodes))

    def plan(self, tarn, *arguments):
        """The steps other than reorders."""
        path = save(self.model(), tarn.folder / "planned.onnx")
        steps = tarn.json("inspect", path, "--plan", *arguments)["plan"]
        return [step for step in steps if step["op"] != "Reorder"]


def convolve(x, w, bias=None, *, group=1, strides=None, dilations=None, pads=None):
    """Conv in float64, one tap of the filter at a time."""
    rank = x.ndim - 2
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads = pads or [0] * 2 * rank
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    axes = zip(x.shape[2:], w.shape[2:], strides, dilations, strict=True)
    size = [(length - (k - 1) * d - 1) // s + 1 for length, k, s, d in axes]
    batch, filters, channels = len(x), len(w), w.shape[1]
    y = np.zeros((batch, group, filters // group, math.prod(size)))
    for tap in np.ndindex(w.shape[2:]):
        axes = zip(tap, size, strides, dilations, strict=True)
        seen = x[(..., *(slice(j * d, j * d + (n - 1) * s + 1, s) for j, n, s, d in axes))]
        weights = w[(..., *tap)].reshape(group, filters // group, channels)
        y += weights @ seen.reshape(batch, group, channels, math.prod(size))
    y = y.reshape(batch, filters, *size)
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return e / e.sum(axis, keepdims=True)
