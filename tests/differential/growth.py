"""Grows a random graph. ONNX Runtime runs each node as it is added, so every value is known."""

from dataclasses import dataclass

import numpy as np
import onnx
from calls import REFUSALS, Call, model_of
from modelkit import node

OPSETS = [7, 9, 10, 11, 12, 13, 13, 14, 16, 17, 17, 18, 19, 20, 21, 21, 22, 23, 24, 25]
# Few lengths, so that shapes often coincide, on both sides of the vector widths.
LENGTHS = [1, 2, 3, 4, 4, 5, 7, 8, 9, 16, 17, 33]
FLOATS = ["f4"] * 8 + ["f2", "f8"]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "i4", "u4", "i8", "i8", "u8"]
MOST_ELEMENTS = 6000
LARGEST_VALUE = 1000
# Rounding can change the shapes of their results, so no later node is sized to fit those.
SIZED_BY_DATA = {"NonMaxSuppression", "NonZero", "Unique"}


class NotPossibleError(Exception):
    """The opset lacks the operator, or ONNX Runtime does not run this use of it."""


@dataclass
class Node:
    call: Call
    inputs: list
    outputs: list

    def proto(self):
        return node(self.call.op, self.inputs, self.outputs, **self.call.attributes)


def is_tame(x):
    """Others are compared, but not computed with: ONNX says too little of NaN and overflow."""
    if not (0 < x.size <= MOST_ELEMENTS and x.ndim <= 5):
        return False
    return bool(np.abs(x.astype(float)).max() <= LARGEST_VALUE)


class RandomGraph:
    def __init__(self, seed, steps):
        self.rng = np.random.default_rng(seed)
        self.opset = self.pick(OPSETS)
        self.nodes, self.values, self.weights, self.feeds, self.usable = [], {}, {}, {}, []
        wanted = self.integer(2, 10)
        while len(self.nodes) < wanted:
            try:
                self.pick(steps)(self)
            except NotPossibleError:
                continue
        read = {name for n in self.nodes for name in n.inputs}
        self.feeds = {name: x for name, x in self.feeds.items() if name in read}
        self.weights = {name: x for name, x in self.weights.items() if name in read}
        self.results = [name for n in self.nodes for name in n.outputs]
        self.outputs = [name for name in self.results if name not in read or self.chance(0.15)]

    def model(self, outputs):
        nodes = [n.proto() for n in self.nodes]
        return model_of(nodes, self.feeds, self.weights, outputs, self.opset)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, share=0.5):
        return bool(self.rng.random() < share)

    def maybe(self, *options):
        """One of the options, or None for the default."""
        return self.pick(options) if self.chance() else None

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def integers(self, low, high, count):
        return [self.integer(low, high) for _ in range(count)]

    def lengths(self, count):
        while np.prod(shape := [self.pick(LENGTHS) for _ in range(count)]) > MOST_ELEMENTS / 2:
            pass
        return shape

    def shape(self, name):
        return list(self.values[name].shape)

    def rank(self, name):
        return self.values[name].ndim

    def dtype(self, name):
        return self.values[name].dtype

    def signed(self, axis, rank):
        """The axis, counted from the end at times, as opset 11 allows."""
        return int(axis) - rank * (self.opset >= 11 and self.chance(0.3))

    def axis(self, name):
        return self.signed(self.rng.integers(self.rank(name)), self.rank(name))

    def axes(self, rank):
        return [self.signed(a, rank) for a in self.rng.permutation(rank)[: self.integer(1, rank)]]

    def random(self, shape, dtype, scale=1.0):
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "iu":
            return np.asarray(self.rng.integers(-9 * (dtype.kind == "i"), 10, shape), dtype)
        x = self.rng.standard_normal(shape)
        # Quarters give ties, zeros and exact halves.
        return np.asarray(scale * (np.round(4 * x) / 4 if self.chance(0.2) else x), dtype)

    def name(self, value):
        self.values[name := f"v{len(self.values)}"] = value
        return name

    def feed(self, value, dtype=None):
        name = self.name(np.asarray(value, dtype))
        self.feeds[name] = self.values[name]
        return name

    def constant(self, value, dtype=None):
        name = self.name(np.asarray(value, dtype))
        self.weights[name] = self.values[name]
        return name

    def given(self, value, dtype=None):
        """Most often a weight, and otherwise an input."""
        return self.constant(value, dtype) if self.chance(0.8) else self.feed(value, dtype)

    def weight(self, shape, dtype, scale=1.0):
        return self.given(self.random(shape, dtype, scale))

    def operand(self, kinds="f", ranks=range(6), types=None):
        """A recent result of one of NumPy's kinds (or of `types`), or else a new input."""
        of_kind = {"f": FLOATS, "i": INTEGERS, "b": ["?"]}
        types = types or [t for kind in kinds for t in of_kind[kind]]
        found = [n for n in self.usable if self.dtype(n) in types and self.rank(n) in ranks]
        if found and self.chance(0.95):
            return found[-1] if self.chance(0.7) else self.pick(found)
        rank = self.pick([r for r in [0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 5] if r in ranks])
        return self.feed(self.random(self.lengths(rank), self.pick(types)))

    def like(self, shape, dtype):
        """An earlier result of this shape and type, or else something new."""
        found = [n for n in self.usable if (self.shape(n), self.dtype(n)) == (list(shape), dtype)]
        return self.pick(found) if found and self.chance() else self.weight(shape, dtype)

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return shape
        return [n if self.chance(0.6) else 1 for n in shape[self.integer(0, len(shape)) :]]

    def schema(self, op):
        if not onnx.defs.has(op, self.opset) or onnx.defs.get_schema(op, self.opset).deprecated:
            raise NotPossibleError
        return onnx.defs.get_schema(op, self.opset)

    def add(self, op, *inputs, outputs=1, **settings):
        """Appends a node and returns its first output. A setting becomes an attribute or an input,
        whichever it is in this opset, and is dropped if it is None or neither."""
        schema, inputs, attributes = self.schema(op), list(inputs), {}
        formal = [i.name for i in schema.inputs]
        for key, value in settings.items():
            if value is not None and key in schema.attributes:
                attributes[key] = value.item() if isinstance(value, np.generic) else value
            elif value is not None and key in formal:
                inputs += [None] * (formal.index(key) + 1 - len(inputs))
                inputs[formal.index(key)] = self.given(value)
        while inputs and not inputs[-1]:
            inputs.pop()
        constant = frozenset(i for i, name in enumerate(inputs) if name in self.weights)
        values = [self.values.get(name) for name in inputs]
        call = Call(op, self.opset, values, attributes, outputs, constant)
        try:
            names = [self.name(y) for y in call.onnxruntime()]
        except REFUSALS as error:
            raise NotPossibleError from error
        self.nodes.append(Node(call, [name or "" for name in inputs], names))
        if op not in SIZED_BY_DATA:
            self.usable += [name for name in reversed(names) if is_tame(self.values[name])]
        return names[0]

    def then(self, op, *inputs, **settings):
        """As `add`, for a result that the step goes on to compute with."""
        if (name := self.add(op, *inputs, **settings)) not in self.usable:
            raise NotPossibleError
        return name
