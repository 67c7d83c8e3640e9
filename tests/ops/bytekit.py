"""Quantised operands, and small graphs of them."""

import numpy as np
from modelkit import make_model, node, port
from nodekit import Model
from onnx import ValueInfoProto

BYTES = [np.uint8, np.int8]


def integers(rng, dtype, shape=()):
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape).astype(dtype))


def scales(rng, shape=(), size=1.0):
    return np.asarray(rng.uniform(size / 2, size, shape), np.float32)


def saturated(scaled, zero):
    limits = np.iinfo(zero.dtype)
    return np.asarray(np.clip(np.rint(scaled) + zero, limits.min, limits.max).astype(zero.dtype))


class Graph:
    """Builds a model in order. Methods take names or arrays, which become constants."""

    def __init__(self):
        self.nodes, self.weights, self.feeds = [], {}, {}

    def feed(self, x):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = x
        return name

    def name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"w{len(self.weights)}"
        self.weights[name] = np.asarray(value)
        return name

    def __call__(self, op, *inputs, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(node(op, [self.name(x) for x in inputs], names, **attributes))
        return names if outputs > 1 else names[0]

    def rounded(self, x, scale, zero):
        scale = np.float32(scale)
        return self("DequantizeLinear", self("QuantizeLinear", x, scale, zero), scale, zero)

    def giving(self, *outputs):
        inputs = [port(name, None, x.dtype) for name, x in self.feeds.items()]
        ports = [ValueInfoProto(name=name) for name in outputs]
        model = make_model(self.nodes, inputs, ports, self.weights, 23, ["com.microsoft"])
        model.ir_version = 11
        return Model(model, self.feeds)
