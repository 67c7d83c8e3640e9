"""Steps of a random graph that move elements about."""

import numpy as np

ANY = "fffffiib"
RANKED = range(1, 6)


def transpose(g):
    x = g.operand(ANY, RANKED)
    g.add("Transpose", x, perm=g.rng.permutation(g.rank(x)).tolist() if g.chance(0.9) else None)


def reshape(g):
    x = g.operand(ANY, RANKED)
    shape = g.rng.permutation(g.shape(x) + [1] * g.chance()).tolist()
    if len(shape) > 1 and g.chance():
        shape[:2] = [shape[0] * shape[1]]
    shape = [0 if [n] == g.shape(x)[a : a + 1] and g.chance() else n for a, n in enumerate(shape)]
    shape[g.integer(0, len(shape) - 1)] = -1
    g.add("Reshape", x, shape=shape)


def relabel(g):
    x = g.operand(ANY, RANKED)
    op = g.pick(["Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"])
    ones = [g.signed(a, g.rank(x)) for a, n in enumerate(g.shape(x)) if n == 1]
    axes = g.axes(g.rank(x) + 1)[:1] if op == "Unsqueeze" else g.maybe(ones[:1] or None)
    g.add(op, x, axis=g.maybe(g.axis(x)), axes=axes)


def use_shape(g):
    x = g.operand(ANY, RANKED)
    if g.chance():
        g.add(g.pick(["Shape", "Size"]), x, start=g.maybe(1, -2, 9), end=g.maybe(-1, 2, -9))
    else:
        g.add("Expand", g.like(g.narrowed(g.shape(x)), g.dtype(x)), g.add("Shape", x))


def join(g):
    x = g.operand(ANY, RANKED)
    axis, parts = g.axis(x), [x]
    for _ in range(g.integer(0, 2)):
        shape = g.shape(x)
        shape[axis] = g.pick([shape[axis], shape[axis], 0, 1, 3])
        parts.append(g.like(shape, g.dtype(x)))
    g.add("Concat", *g.rng.permutation(parts).tolist(), axis=axis)


def split(g):
    x = g.operand(ANY, RANKED)
    axis = g.axis(x)
    length, count = g.shape(x)[axis], g.integer(2, 3)
    if g.chance():
        g.add("Split", x, outputs=count, axis=axis, num_outputs=count)
    else:
        sizes = np.diff([0, *sorted(g.integers(0, length, count - 1)), length]).tolist()
        g.add("Split", x, outputs=count, axis=axis, split=sizes)


def take_slice(g):
    x = g.operand(ANY, RANKED)
    axes = g.axes(g.rank(x))[:2]
    steps = [g.pick([1, 1, 2, 3, -1, -2]) if g.opset >= 10 else 1 for _ in axes]
    starts = [g.pick([0, 0, 1, -3, -99] if step > 0 else [-1, -2, 4, 99]) for step in steps]
    ends = [g.pick([-1, 4, 99, 2**63 - 1] if step > 0 else [0, 1, -99, -(2**63)]) for step in steps]
    g.add("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


def pad(g):
    x = g.operand("fffi", RANKED)
    mode = g.pick(["constant", "constant", "edge", "reflect"] + ["wrap"] * (g.opset >= 19))
    axes = g.maybe(g.axes(g.rank(x))) if g.opset >= 18 else None
    lengths = [g.shape(x)[a] for a in axes or range(g.rank(x))]
    pads = [g.integer(-(n > 4), min(2, n - (mode == "reflect"))) for n in lengths * 2]
    value = g.maybe(g.dtype(x).type(3))
    g.add("Pad", x, pads=pads, mode=mode, axes=axes, value=value, constant_value=value)


def repeat(g):
    x = g.operand(ANY, range(1, 5))
    if g.chance():
        g.add("Tile", x, repeats=[g.pick([1, 1, 2]) for _ in g.shape(x)])
    else:
        g.add(
            "Expand",
            x,
            shape=[2] * g.chance() + [g.pick([1, n + 2 * (n == 1)]) for n in g.shape(x)],
        )


def indices(g, length, shape):
    return g.given(g.rng.integers(-length * (g.opset >= 11), length, shape), g.pick(["i4", "i8"]))


def gather(g):
    x = g.operand(ANY, RANKED)
    axis = g.axis(x)
    if g.chance():
        g.add(
            "Gather", x, indices(g, g.shape(x)[axis], g.integers(1, 4, g.integer(0, 2))), axis=axis
        )
    else:
        shape = [g.integer(1, n) for n in g.shape(x)]
        g.add("GatherElements", x, indices(g, g.shape(x)[axis], shape), axis=axis)


def gather_blocks(g):
    x = g.operand(ANY, RANKED)
    batch = g.integer(0, g.rank(x) - 1) if g.opset >= 12 else 0
    lengths = np.array(g.shape(x)[batch : g.integer(batch + 1, g.rank(x))])
    where = g.rng.integers(-lengths, lengths, [*g.shape(x)[:batch], 3, len(lengths)])
    g.add("GatherND", x, g.given(where), batch_dims=batch)


def scatter(g):
    """No place is written twice unless there is a reduction, as ONNX requires."""
    x = g.operand("fffi", RANKED)
    reductions = [None] + ["add", "mul"] * (g.opset >= 16) + ["max", "min"] * (g.opset >= 18)
    reduction, by_block = g.pick(reductions), g.chance()
    axis = 0 if by_block else g.axis(x)
    length, shape = g.shape(x)[axis], g.shape(x)
    shape[axis] = g.integer(1, min(length, 4))
    where = g.rng.choice(length, shape[axis], replace=reduction is not None)
    updates = g.like(shape, g.dtype(x))
    if by_block:
        g.add("ScatterND", x, g.given(where[:, None]), updates, reduction=reduction)
    else:
        where = np.moveaxis(
            np.broadcast_to(where, np.moveaxis(g.values[updates], axis, -1).shape), -1, axis
        )
        op = "ScatterElements" if g.opset >= 11 else "Scatter"
        g.add(op, x, g.given(where.copy()), updates, axis=axis, reduction=reduction)


def shuffle(g):
    x = g.operand("ffi", [4])
    op = "DepthToSpace" if g.shape(x)[1] % 4 == 0 else "SpaceToDepth"
    g.add(op, x, blocksize=2, mode=g.maybe("CRD"))


def triangle(g):
    g.add("Trilu", g.operand(ANY, range(2, 6)), k=g.maybe(-2, 1, 40), upper=g.maybe(0))


def select(g):
    x = g.operand(ANY, RANKED)
    if g.chance(0.3):
        g.add("NonZero", x)
    else:
        axis = g.maybe(g.axis(x))
        length = g.values[x].size if axis is None else g.shape(x)[axis]
        g.add("Compress", x, g.weight([g.integer(1, length)], bool), axis=axis)


def reverse(g):
    x, time = g.operand(ANY, range(2, 6)), g.integer(0, 1)
    lengths = g.integers(1, g.shape(x)[time], g.shape(x)[1 - time])
    g.add("ReverseSequence", x, sequence_lens=lengths, time_axis=time, batch_axis=1 - time)


def generate(g):
    dtype = g.pick([np.float32, np.int64, np.int32])
    if g.chance():
        ends = {"start": dtype(g.pick([0, -2.5, 7])), "limit": dtype(g.pick([5, -4, 20]))}
        g.add("Range", **ends, delta=dtype(g.pick([1, 1.3, -2, 3])))
    else:
        where = indices(g, 6, g.lengths(2))
        g.add("OneHot", where, depth=np.int64(5), values=dtype([1, 3]), axis=g.maybe(0, 1))


STEPS = [
    *[transpose, reshape, join, take_slice, pad, gather] * 2,
    *[relabel, use_shape, split, repeat, gather_blocks, scatter, shuffle, triangle, select],
    *[reverse, generate],
]
