"""Grows random graphs whose every value is known, from running each node alone."""

import numpy as np
from modelkit import make_model, node, port
from nodekit import session

# Few lengths, so that shapes often coincide: that is when layouts and buffers can be mixed up.
LENGTHS = [1, 3, 4, 4, 4, 8, 17]
MOST_ELEMENTS = 6000


class Graph:
    """A node on its own has no pass, layout or shared buffer to go wrong, so it is the oracle."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.values, self.weights, self.feeds = [], {}, {}, {}
        self.results = [self.feed([self.pick([1, 2]), *self.lengths(self.pick([2, 3, 3, 3, 4]))])]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, share=0.5):
        return bool(self.rng.random() < share)

    def lengths(self, count):
        return [self.pick(LENGTHS if count < 4 else LENGTHS[:-2]) for _ in range(count)]

    def shape(self, name):
        return list(self.values[name].shape)

    def axis(self, name):
        return int(self.rng.integers(self.values[name].ndim))

    def name(self, value):
        self.values[name := f"v{len(self.values)}"] = value
        return name

    def random(self, shape, scale=1.0):
        return np.asarray(scale * self.rng.standard_normal(shape), np.float32)

    def feed(self, shape):
        name = self.name(self.random(shape))
        self.feeds[name] = self.values[name]
        return name

    def constant(self, value, dtype=np.float32):
        name = self.name(np.asarray(value, dtype))
        self.weights[name] = self.values[name]
        return name

    def ints(self, *values):
        return self.constant(values, np.int64)

    def weight(self, shape, scale=1.0):
        return self.constant(self.random(shape, scale))

    def like(self, shape):
        """An earlier result of this shape, or else something new."""
        found = [name for name in self.results if self.shape(name) == list(shape)]
        if found and self.chance(0.8):
            return self.pick(found)
        return self.feed(shape) if self.chance() else self.weight(shape)

    def add(self, op, *inputs, outputs=1, **attributes):
        """Appends a node, and returns the name of one of its outputs."""
        feeds = {name: self.values[name] for name in inputs if name}
        names = [f"v{len(self.values) + i}" for i in range(outputs)]
        self.nodes.append(node(op, inputs, names, **attributes))
        ports = [port(name, value.shape, value.dtype) for name, value in feeds.items()]
        alone = make_model(self.nodes[-1:], ports, [port(name, None, 0) for name in names])
        for value in session(alone, "reference").run(None, feeds):
            name = self.name(value)
            if value.dtype == np.float32 and value.ndim >= 3 and 0 < value.size <= MOST_ELEMENTS:
                self.results.append(name)
        return self.pick(names)

    def grow(self, steps):
        for _ in range(steps):
            x = self.results[-1] if self.chance(0.7) else self.pick(self.results)
            self.pick(STEPS)(self, x)

    def model(self, outputs):
        inputs = [port(name, value.shape) for name, value in self.feeds.items()]
        return make_model(self.nodes, inputs, [port(name) for name in outputs], self.weights)


def convolve(g, x):
    _, channels, *space = g.shape(x)
    side, group = g.pick([1, 3]), g.pick([1, 1, channels])
    filters = channels if group > 1 or g.chance() else g.pick(LENGTHS)
    shape = [filters, channels // group, *[side] * len(space)]
    operands = [g.weight(shape, np.prod(shape[1:]) ** -0.5), *[g.weight([filters])] * g.chance()]
    strides = [g.pick([1, 1, 1, 2])] * len(space)
    g.add("Conv", x, *operands, group=group, pads=[side // 2] * 2 * len(space), strides=strides)


def mix_channels(g, x):
    """A pointwise Conv, with what passes move into it or ahead of it."""
    if g.chance():
        x = g.add("Concat", x, g.like(g.shape(x)), axis=1)
    batch, channels, *space = g.shape(x)
    ones = [1] * len(space)
    if g.chance():
        affine = [g.weight([channels]) for _ in range(3)] + [g.constant(1 + g.rng.random(channels))]
        x = g.add(g.pick(["Relu", "Tanh", "Identity"]), g.add("BatchNormalization", x, *affine))
    elif g.chance():
        x = g.add("Mul", *g.rng.permutation([x, g.like([batch, channels, *ones])]).tolist())
    filters = g.pick(LENGTHS)
    y = g.add("Conv", x, g.weight([filters, channels, *ones], channels**-0.5), g.weight([filters]))
    if g.chance(0.3) and min(space) > 1:
        pairs = [2] * len(space)
        g.add("AveragePool", y, kernel_shape=pairs, strides=pairs, ceil_mode=int(g.chance()))


def convolve_transposed(g, x):
    _, channels, *space = g.shape(x)
    weight = g.weight([channels, 4, *[2] * len(space)], channels**-0.5)
    g.add("ConvTranspose", x, weight, strides=[2] * len(space))


def pool(g, x):
    rank = len(g.shape(x)) - 2
    op = g.pick(["MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"])
    window = {
        "kernel_shape": [3] * rank,
        "pads": [1] * 2 * rank,
        "strides": [g.pick([1, 2])] * rank,
    }
    return g.add(op, x, **({} if op.startswith("Global") else window))


def transpose(g, x):
    rank = len(g.shape(x))
    last, first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    order = g.pick([last, first, g.rng.permutation(rank).tolist()])
    return g.add("Transpose", x, perm=order), order


def pool_other_axes(g, x):
    moved, order = transpose(g, x)
    g.add("Transpose", pool(g, moved), perm=np.argsort(order).tolist())


def activate(g, x):
    op = g.pick(["Relu", "LeakyRelu", "Tanh", "HardSwish", "Neg", "Sin", "Identity", "Dropout"])
    g.add(op, x)


def activate_in_parts(g, x):
    if g.chance():
        g.add("Mul", x, g.add("Sigmoid", x))
    else:
        g.add("Clip", x, g.constant(-0.5), g.constant(1))


def combine(g, x):
    shape = g.shape(x)
    smaller = [n if g.chance() else 1 for n in shape][g.axis(x) :]
    per_channel = [shape[1], *[1] * (len(shape) - 2)]
    operands = [x, g.like(g.pick([shape, shape, shape, smaller, per_channel, shape[-1:]]))]
    op = g.pick(["Add", "Add", "Add", "Sub", "Mul", "Max", "Sum"])
    operands += [g.like(shape)] * (op in ("Max", "Sum") and g.chance())
    g.add(op, *g.rng.permutation(operands).tolist())


def scale(g, x):
    g.add(g.pick(["Mul", "Div"]), x, g.constant(g.pick([0.5, 2, -1.5])))


def multiply(g, x):
    *batch, _, depth = g.shape(x)
    columns = g.pick([depth, *LENGTHS])
    stack = g.pick([[], batch, [1] * len(batch), batch[-1:]])
    if g.chance():
        other = g.like([*stack, depth, columns])
    else:
        rank = len(stack) + 2
        order = g.rng.permutation(rank)
        source = np.array([*stack, depth, columns])[np.argsort(order)].tolist()
        other = g.add("Transpose", g.like(source), perm=order.tolist())
    g.add("Mul", g.add("MatMul", x, other), g.constant(depth**-0.5))


def normalise(g, x):
    channels = g.shape(x)[1]
    affine = [g.weight([channels]), g.weight([channels])]
    op = g.pick(["Batch", "Batch", "Instance", "Layer"]) + "Normalization"
    if op == "BatchNormalization":
        affine += [g.weight([channels]), g.constant(1 + g.rng.random(channels))]
    elif op == "LayerNormalization":
        affine = [g.weight(g.shape(x)[-1:]), g.weight(g.shape(x)[-1:])]
    g.add(op, x, *affine, epsilon=0.5)


def softmax(g, x):
    g.add(g.pick(["Softmax", "LogSoftmax"]), x, axis=g.pick([1, -1, g.axis(x)]))


def reduce(g, x):
    axes = g.ints(*{g.axis(x), g.axis(x)})
    g.add(g.pick(["ReduceMean", "ReduceMax"]), x, axes, keepdims=int(g.chance(0.8)))


def join(g, x):
    others = [g.like(g.shape(x)) for _ in range(g.pick([0, 1, 1, 2]))]
    g.add("Concat", x, *others, axis=g.pick([1, 1, g.axis(x)]))


def split(g, x):
    axis = g.pick([1, g.axis(x)])
    length = g.shape(x)[axis]
    g.add("Split", x, g.ints(length // 2, length - length // 2), axis=axis, outputs=2)


def cut(g, x):
    start, end, step = g.pick([(0, 99, 1), (1, 99, 1), (0, 99, 2), (-1, -99, -1)])
    g.add("Slice", x, g.ints(start), g.ints(end), g.ints(g.axis(x)), g.ints(step))


def pad(g, x):
    mode = g.pick(["constant", "edge", "wrap"])
    g.add("Pad", x, g.ints(g.pick([0, 1]), g.pick([0, 2])), "", g.ints(g.axis(x)), mode=mode)


def reshape(g, x):
    shape = g.shape(x)
    if g.chance(0.3):
        g.add("Reshape", g.add("Flatten", x), g.add("Shape", x))
    else:
        target = g.pick([g.rng.permutation(shape).tolist(), [*shape[:2], -1], [*shape[:2], 1, -1]])
        g.add("Reshape", x, g.ints(*target))


def shuffle(g, x):
    shape, axis = g.shape(x), g.pick([1, g.axis(x)])
    parts = g.pick([n for n in (1, 2, 3, 4) if shape[axis] % n == 0])
    split = [*shape[:axis], parts, -1, *shape[axis + 1 :]]
    order = [*range(axis), axis + 1, axis, *range(axis + 2, len(split))]
    order = g.pick([order, order, g.rng.permutation(len(split)).tolist()])
    g.add(
        "Reshape",
        g.add("Transpose", g.add("Reshape", x, g.ints(*split)), perm=order),
        g.ints(*shape),
    )


def spread(g, x):
    shape = g.shape(x)
    if len(shape) == 4 and shape[1] % 4 == 0:
        g.add("DepthToSpace", x, blocksize=2, mode=g.pick(["DCR", "CRD"]))
    elif len(shape) == 4 and shape[2] % 2 == shape[3] % 2 == 0:
        g.add("SpaceToDepth", x, blocksize=2)
    else:
        g.add("Tile", x, g.ints(*(g.pick([1, 1, 2]) for _ in shape)))


def resize(g, x):
    scales = [1, 1, *(g.pick([1, 2]) for _ in g.shape(x)[2:])]
    g.add("Resize", x, "", g.constant(scales), mode=g.pick(["nearest", "linear"]))


def index(g, x):
    axis = g.axis(x)
    if g.chance():
        g.add("Gather", x, g.ints(*g.rng.permutation(g.shape(x)[axis])), axis=axis)
    else:
        places = g.constant(np.argsort(g.random(g.shape(x)), axis), np.int64)
        g.add("ScatterElements", x, places, g.like(g.shape(x)), axis=axis, reduction="add")


def cast(g, x):
    g.add("Cast", g.add("Cast", x, to=g.pick([1, 11])), to=1)


def end_segment(g, x):
    every_row = g.constant(np.ones(g.shape(x)[0]), bool)
    g.add("Compress", x, every_row, axis=0)


STEPS = [
    *[convolve, combine] * 5,
    *[activate, transpose, multiply, normalise, pool, join, mix_channels] * 2,
    *[convolve_transposed, pool_other_axes, activate_in_parts, scale, softmax, reduce, split],
    *[shuffle, spread, cut, pad, reshape, resize, index, cast, end_segment],
]
