"""Seeded random models for the CUDA backend, checked against the CPU's reference kernels. The tests
run them on the shim, and the bundle on a GPU."""

from itertools import product
from zlib import crc32

import numpy as np
from modelkit import make_model, node, port
from onnx import TensorProto, helper

import tarn

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
FLOATS = (np.float32, np.float16, BFLOAT16, np.float64)
BYTES = (np.int8, np.uint8)


class Sheet:
    """Many unconnected nodes in one model, which is far quicker than a model for each."""

    def __init__(self, dtype, seed):
        self.dtype, self.rng = np.dtype(dtype), np.random.default_rng(seed)
        self.nodes, self.feeds, self.weights, self.outputs = [], {}, {}, []

    def between(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist()

    def values(self, *shape, special=0.0):
        """Small whole numbers: ties are common, and sums are exact in any order."""
        x = self.rng.integers(0 if self.dtype.kind == "u" else -4, 5, shape)
        odd = [np.nan, np.inf, -np.inf, -np.inf]
        if self.dtype.kind in "iu":
            odd = [np.iinfo(self.dtype).min, np.iinfo(self.dtype).max]
        x = np.where(self.rng.random(shape) < special, self.rng.choice(odd, shape), x)
        return x.astype(self.dtype)

    def add(self, op, *operands, outputs=1, **attributes):
        """An array is fed, a list or an int is a constant, and a string names an earlier output."""
        stem, names = f"{op}{len(self.nodes)}", []
        for index, operand in enumerate(operands):
            names.append(operand if isinstance(operand, str) else f"{stem}_in{index}")
            if isinstance(operand, list | int):
                self.weights[names[-1]] = np.array(operand, np.int64)
            elif not isinstance(operand, str):
                self.feeds[names[-1]] = operand
        results = [f"{stem}_out{index}" for index in range(outputs)]
        self.nodes.append(node(op, names, results, stem, **attributes))
        self.outputs += results
        return results[0]

    def pool(self, shape, kernel, **window):
        """Each kind of pool that the type has."""
        x = self.values(*shape, special=0.5 / np.prod(kernel))
        window.update(kernel_shape=kernel, ceil_mode=self.between(0, 1))
        self.add("MaxPool", x, **window)
        self.add("MaxPool", x, outputs=2, storage_order=self.between(0, 1), **window)
        if self.dtype not in BYTES:
            self.add("AveragePool", x, count_include_pad=self.between(0, 1), **window)
            self.add("LpPool", x, p=self.between(1, 2), **window)

    def inner(self, *arguments, **attributes):
        """As `add`, for a result that is no output, so that it may be fused or keep its layout."""
        name = self.add(*arguments, **attributes)
        self.outputs.remove(name)
        return name

    def model(self):
        inputs = [port(name, x.shape, x.dtype) for name, x in self.feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        domains = {n.domain for n in self.nodes} - {""}
        return make_model(self.nodes, inputs, outputs, self.weights, 24, domains)


def fixed_windows(s):
    for (k, stride, pad), width in product(
        [(2, 2, 0), (3, 2, 0), (3, 2, 1), (3, 1, 1)], (32, 0, 0)
    ):
        outer = s.between(0, 2)
        shape = [1, 3, *s.between(3, 5, outer), width or s.between(3, 37)]
        pads = [*s.between(0, 2, outer), pad, *s.between(0, 2, outer), pad if width else 4]
        strides = [*s.between(1, 2, outer), stride]
        s.pool(shape, [*s.between(1, 3, outer), k], strides=strides, pads=pads)


def any_windows(s):
    for rank in (1, 1, 2, 2, 3, 4, 5):
        s.pool(
            [2, 2, *s.between(5, 6, min(rank, 3)), *[3] * max(rank - 3, 0)],
            s.between(1, 3 if rank <= 3 else 2, rank),
            strides=s.between(1, 3, rank),
            dilations=s.between(1, 2, rank),
            pads=s.between(0, 3 if rank <= 3 else 1, 2 * rank),
        )


def channels_last(s):
    """Between a Transpose and its inverse, a pool runs on the memory as it lies."""
    for rank, channels, side in ((1, 16, 9), (2, 32, 6), (2, 5, 6), (3, 16, 4), (2, 16, 15)):
        x = s.values(2, *[side] * rank, channels, special=0.02)
        kernel = [side] * rank if side > 9 else s.between(1, 3, rank)
        window = {"strides": s.between(1, 2, rank), "pads": s.between(0, 1, 2 * rank)}
        for op in ["MaxPool"] + ["AveragePool"] * (s.dtype not in BYTES):
            first = s.inner("Transpose", x, perm=[0, rank + 1, *range(1, rank + 1)])
            pooled = s.inner(op, first, kernel_shape=kernel, ceil_mode=s.between(0, 1), **window)
            s.add("Transpose", pooled, perm=[0, *range(2, rank + 2), 1])


def large_windows(s):
    s.pool([1, 1, 70, 35], [5, 4], pads=[2, 6, 5, 1])
    s.pool([1, 2, 11, 15], [7, 9], strides=[2, 3], pads=s.between(0, 8, 4))
    s.pool([1, 1, 1100], [9], pads=[4, 4])
    s.pool([1, 1, 30, 21], [28, 19], strides=[20, 2], pads=[1, 0, 0, 1])


def whole_planes(s):
    for shape in ([3, 5, 7, 7], [1, 3, 3], [1, 3, 301], [1, 2, 67, 73]):
        s.pool(shape, shape[2:])
    if s.dtype not in BYTES:
        for op, axes in product(("ReduceMean", "ReduceMax", "ReduceL2"), ([1], [0, 2], [2, 3])):
            s.add(op, s.values(3, 5, 4, 6), axes, keepdims=s.between(0, 1))
        x = s.values(2, 2, 9)
        repeating = s.rng.integers(-1, 20, x.shape)
        s.add("MaxUnpool", x, repeating, kernel_shape=[2], strides=[2])


def elementwise(s):
    for op in [
        "Relu",
        "LeakyRelu",
        "Sigmoid",
        "HardSwish",
        "Elu",
        "Softplus",
        "Tanh",
        "Exp",
        "Abs",
        "Erf",
        "IsNaN",
    ]:
        s.add(op, s.values(5, 7, special=0.1))
    for op in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Less"]:
        s.add(op, s.values(4, 1, 30, special=0.1), s.values(3, 1, special=0.1))
    for op, shape in product(("Add", "Sub", "Mul", "Div"), ([3, 5, 16], [16], [5, 1])):
        s.add(op, s.values(3, 5, 16, special=0.1), s.values(*shape, special=0.1))
    for op in ("Relu", "Tanh", "HardSwish"):
        s.add(op, s.values(3, 16, special=0.1))
    s.add("Max", s.values(3, 1), s.values(), s.values(2, 1, 4))
    s.add("Where", s.add("Less", s.values(5, 1), s.values(4)), s.values(4), s.values())
    s.add("Clip", s.values(40, special=0.2), "", s.values())
    variance = np.array([1, 4, 16], s.dtype)
    statistics = (s.values(3), s.values(3), s.values(3), variance)
    s.add("BatchNormalization", s.values(2, 3, 50), *statistics, epsilon=0.0)
    for shape, axis in (([3, 10], 1), ([2, 5, 40], 1), ([2, 300], -1), ([9, 3], 0)):
        s.add("Softmax", s.values(*shape), axis=axis)


def movement(s):
    s.add("Transpose", s.values(3, 4, 5, 6), perm=s.rng.permutation(4).tolist())
    s.add("Slice", s.values(6, 9), [5, 1], [0, 8], [0, 1], [-2, 3])
    s.add("Expand", s.values(3, 1), [2, 3, 5])
    s.add("Concat", s.values(2, 3, 4), s.values(2, 0, 4), s.values(2, 40, 4), axis=1)
    s.add("Split", s.values(3, 7, 2), [2, 0, 5], axis=1, outputs=3)
    s.add("Pad", s.values(3, 4), [1, -1, 0, 2], s.values())
    for mode in ("constant", "reflect", "edge", "wrap"):
        s.add("Pad", s.values(2, 4, 5), s.between(0, 3, 6), mode=mode)


def products(s):
    for rank, groups in ((1, 1), (2, 1), (2, 2), (2, 4), (3, 1), (3, 2)):
        kernel = s.between(1, 3, rank)
        x, w = s.values(2, 4, *s.between(5, 6, rank)), s.values(4, 4 // groups, *kernel)
        # Few terms keep the sum exact in bfloat16, where it is rounded before the bias is added.
        w = np.sign(w)
        window = {"strides": s.between(1, 2, rank), "dilations": s.between(1, 2, rank)}
        s.add("Conv", x, w, s.values(4), group=groups, pads=s.between(0, 2, 2 * rank), **window)
    for turn_a, turn_b, (m, k, n) in product((0, 1), (0, 1), ((3, 4, 5), (1, 4, 1), (3, 1, 5))):
        a, b = s.values(*(k, m) if turn_a else (m, k)), s.values(*(n, k) if turn_b else (k, n))
        s.add("Gemm", a, b, s.values(m, 1), transA=turn_a, transB=turn_b, alpha=0.5, beta=2.0)
    for a, b in (([2, 1, 3, 4], [5, 4, 2]), ([4], [3, 4, 2]), ([2, 3, 4], [4]), ([4], [4])):
        s.add("MatMul", s.values(*a), s.values(*b))
    for order in ([0, 2, 1, 3], [0, 2, 3, 1]):
        heads = s.inner("Transpose", s.values(2, 4, 3, 4), perm=order)
        s.add("MatMul", s.values(3, 5, 4), heads)


def after_convolutions(s):
    """In 16 bits a convolution's result is channels-last, and these take it so."""

    def convolved(channels=8):
        return s.inner("Conv", s.values(2, 2, 5, 6), np.sign(s.values(channels, 2, 1, 1)))

    s.add("MaxPool", convolved(), kernel_shape=[3, 2], outputs=2)
    s.add("AveragePool", convolved(), kernel_shape=[2, 2], strides=[2, 2])
    s.add("Concat", convolved(3), s.values(2, 1, 5, 6), convolved(), axis=1)
    s.add("Split", convolved(), [1, 4], axis=2, outputs=2)
    s.add("Pad", convolved(), s.between(0, 1, 8), mode="edge")
    s.add("Mul", s.values(8, 1, 1), convolved())
    s.add("Relu", s.inner("Add", convolved(), s.values(2, 8, 5, 6)))
    s.add("Reshape", convolved(), [2, -1])
    s.add("Transpose", convolved(), perm=[0, 2, 3, 1])
    s.add("ArgMax", convolved(), axis=1)
    s.add("Resize", convolved(), "", "", [2, 8, 10, 12], mode="linear")
    statistics = (s.values(8), s.values(8), s.values(8), np.full(8, 4, s.dtype))
    s.add("BatchNormalization", convolved(), *statistics, epsilon=0.0)
    for axes, kept in product(([2, 3], [2], [0]), (0, 1)):
        s.add("ReduceMax", convolved(), axes, keepdims=kept)
    for rank, groups in ((1, 1), (2, 2), (3, 1)):
        x, w = s.values(2, 4, *[3] * rank), np.sign(s.values(4, 3, *[2] * rank))
        s.add("ConvTranspose", x, w, s.values(3 * groups), group=groups, strides=[2] * rank)


def integers(s):
    def extreme(*shape):
        return s.values(*shape, special=0.2)

    for op in ("Add", "Sub", "Mul", "Max", "Less", "Equal", "BitwiseAnd"):
        s.add(op, extreme(4, 1, 9), extreme(3, 1))
    for op in ("Div", "Mod"):
        s.add(op, extreme(4, 9), extreme(9) | 1)
    for op in ("Abs", "Sign", "BitwiseNot"):
        s.add(op, extreme(20))
    for to in (TensorProto.BOOL, TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT8):
        s.add("CastLike", s.add("Cast", s.values(20), to=to), s.values(1))
    s.add("Cast", extreme(20), to=TensorProto.FLOAT)
    s.add("Where", s.add("Not", s.add("Less", extreme(5, 1), extreme(4))), extreme(4), extreme())
    s.add("Clip", extreme(30), s.values(), "")


def along_axes(s):
    for shape, axis in (([3, 7], 1), ([40, 3], 0), ([2, 700], 1)):
        for op in ("ReduceMin", "ReduceMax", "ReduceSum"):
            s.add(op, s.values(*shape, special=0.01), [axis])
        for op, last in product(("ArgMax", "ArgMin"), (0, 1)):
            s.add(op, s.values(*shape, special=0.01), axis=axis, select_last_index=last)
        s.add("CumSum", s.values(*shape), axis, reverse=s.between(0, 1), exclusive=s.between(0, 1))
    for op in ("ReduceProd", "ReduceSumSquare", "ReduceMean", "ReduceL1"):
        s.add(op, s.values(2, 3, 2), [0, 2])


def look_ups(s):
    for axis in range(3):
        s.add("Gather", s.values(3, 4, 5), s.rng.integers(-3, 3, (2, 2)), axis=axis)
        indices = s.rng.integers(-3, 3, (2, 4, 3), np.int32)
        s.add("GatherElements", s.values(3, 4, 5), indices, axis=axis)
    for batch in (0, 1):
        s.add("GatherND", s.values(3, 4, 5, 2), s.rng.integers(-3, 3, (3, 4, 2)), batch_dims=batch)
        s.add("Trilu", s.values(2, 4, 5), np.array(s.between(-2, 2)), upper=batch)


def norms(s):
    for shape in ([5, 3], [9, 70], [2, 600]):
        x, scale = s.values(*shape) + s.dtype.type(20), s.values(shape[1])
        s.add("LayerNormalization", x, scale, s.values(shape[1]), outputs=3)
        s.add("RMSNormalization", x, scale)
        s.add("LpNormalization", x, p=s.between(1, 2))
        s.add("LogSoftmax", x)
        s.add("ReduceLogSumExp", x, [1])
    for size in (1e25, 1e-25) if s.dtype == np.float32 else ():
        x = s.values(3, 40) * np.array([[1], [size], [1]], s.dtype)
        s.add("LayerNormalization", x, s.values(40), epsilon=0.0)
    s.add("InstanceNormalization", s.values(2, 3, 4, 5), s.values(3), s.values(3))
    s.add("GroupNormalization", s.values(2, 4, 7), s.values(4), s.values(4), num_groups=2)
    s.add("Gelu", s.values(3, 16))
    for mode in ("nearest", "linear", "cubic"):
        s.add("Resize", s.values(1, 2, 5, 6), "", "", [1, 2, 9, 4], mode=mode)


def attention(s):
    # Queries, new keys, past keys, and the sizes of a key and a value.
    for queries, keys, past, size, wide in (
        (1, 1, 300, 8, 40),
        (3, 5, 0, 4, 4),
        (37, 37, 0, 8, 8),
        (9, 40, 7, 130, 132),
    ):
        q, k, v = (
            s.values(1, 4, queries, size),
            s.values(1, 2, keys, size),
            s.values(1, 2, keys, wide),
        )
        cache = [s.values(1, 2, past, size), s.values(1, 2, past, wide)]
        flags = s.rng.random((queries, keys + past)) < 0.7
        flags[-1] = queries == 1
        s.add("Attention", q, k, v, flags, *cache, outputs=3, scale=0.03, softcap=5.0)
        s.add("Attention", q, k, v, s.values(4, 1, keys), is_causal=1, scale=0.03)
    padded = s.values(2, 1, 40, 4)
    padded[0, :, 33:] = np.nan
    for queries in (2, 10):
        s.add(
            "Attention", s.values(2, 2, queries, 4), padded, padded, "", "", "", np.array([33, 40])
        )
    for interleaved in (0, 1):
        tables, positions = (s.values(7, 3), s.values(7, 3)), s.rng.integers(0, 7, (2, 5))
        options = {"interleaved": interleaved, "rotary_embedding_dim": 6, "num_heads": 2}
        s.add("RotaryEmbedding", s.values(2, 5, 20), *tables, positions, **options)


def optimised_attention(s):
    """As ONNX Runtime's optimiser and its builder of decoders write it."""
    common = {"domain": "com.microsoft", "num_heads": 4, "scale": 0.01}
    for queries, past in ((1, 6), (9, 0)):
        lengths = np.array([past + queries - 1, past // 2 + queries - 1], np.int32)
        new = s.values(2, queries, 32), s.values(2, queries, 16), s.values(2, queries, 16)
        cache = s.values(2, 2, past, 8), s.values(2, 2, past, 8)
        tables = np.sign(s.values(10, 4)), np.sign(s.values(10, 4))
        total = np.array(past + queries, np.int32)
        s.add(
            "GroupQueryAttention",
            *new,
            *cache,
            lengths,
            total,
            *tables,
            outputs=3,
            kv_num_heads=2,
            do_rotary=1,
            **common,
        )
    x = s.values(2, 9, 8)
    for mask in (s.between(0, 1, (2, 9)), [5, 9], [7, 9, 2, 0]):
        s.add("MultiHeadAttention", x, x, x, "", np.array(mask, np.int32), **common)


POOL_SWEEPS = dict.fromkeys(
    [fixed_windows, any_windows, channels_last, large_windows, whole_planes], FLOATS + BYTES
)
OTHER_SWEEPS = {
    **dict.fromkeys([elementwise, products, after_convolutions, norms, attention], FLOATS),
    **dict.fromkeys([movement, look_ups], (np.uint8, np.float16, np.float32, np.int64)),
    integers: (np.uint8, np.int16, np.int32, np.int64),
    along_axes: (np.float32, np.float16, np.float64, np.int32, np.int64),
    optimised_attention: (np.float32, np.float16),
}
# Their terms cancel, so an error is measured against the largest result.
CANCELLING = (norms, attention, optimised_attention)


def names_of(sweeps):
    return {
        f"{sweep.__name__}_{np.dtype(t).name}": (sweep, t)
        for sweep, types in sweeps.items()
        for t in types
    }


SWEEPS = names_of(POOL_SWEEPS | OTHER_SWEEPS)


def on_gpu(model):
    """A session that may not fall back, for a model or its bytes."""
    source = model if isinstance(model, bytes) else model.SerializeToString()
    return tarn.InferenceSession(
        source, tarn.SessionOptions(no_fallback=True), ["CUDAExecutionProvider"]
    )


def filled_sheet(name, seed=0):
    sweep, dtype = SWEEPS[name]
    sheet = Sheet(dtype, (seed, crc32(name.encode())))
    sweep(sheet)
    return sheet


def check_sweep(name, seed=0):
    """A result may be off by one rounding to 16 bits, or by a few in wider types."""
    sheet = filled_sheet(name, seed)
    model = sheet.model().SerializeToString()
    cpu = tarn.InferenceSession(model, tarn.SessionOptions(kernels="reference"))
    results = zip(on_gpu(model).run(None, sheet.feeds), cpu.run(None, sheet.feeds), strict=True)
    for output, (got, wanted) in zip(sheet.outputs, results, strict=True):
        assert got.dtype == wanted.dtype, output
        if got.dtype.kind in "iub":
            np.testing.assert_array_equal(got, wanted, output, strict=True)
            continue
        rtol = {"float16": 2**-10, "bfloat16": 2**-7, "float64": 1e-14}.get(got.dtype.name, 1e-6)
        got, wanted = got.astype(float), wanted.astype(float)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) * (
            SWEEPS[name][0] in CANCELLING
        )
        np.testing.assert_allclose(got, wanted, rtol, rtol * largest, err_msg=output, strict=True)
